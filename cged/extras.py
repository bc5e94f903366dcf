"""Optional dependencies, and the error that says how to install them."""

from importlib.util import find_spec

from cged.errors import InputError

PACKAGES = {
    "progress": ("scipy", "sklearn"),
    "train": ("accelerate", "peft", "torch", "transformers"),
}


def has_extra(extra: str) -> bool:
    return all(map(find_spec, PACKAGES[extra]))


def require_extra(extra: str, purpose: str) -> None:
    """Raise unless `extra` is installed. `purpose` begins the message, as in "training"."""
    if not has_extra(extra):
        raise InputError(
            f"{purpose} needs the {extra} extra. Install cged again as before, with [{extra}] "
            f"after its name: in a checkout, pip install '.[{extra}]', or for ./run, "
            f"scripts/install {extra}. See docs/install.md"
        )


def require_training(purpose: str) -> None:
    require_extra("train", purpose)
