"""The location of the bundled models and tables."""

from pathlib import Path

PRETRAINED_DIRECTORY = Path(__file__).parent / "pretrained"
