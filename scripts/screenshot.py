"""Draw the README's picture: the marked essay that the default model makes of the examples.

python scripts/screenshot.py [TEXT_FILE]
"""

import shutil
import sys
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import cged
from cged.formats.inputs import read_units
from cged.pages.classroom import render_marked_page

ROOT = Path(__file__).parent.parent
PICTURE = ROOT / "docs/marked-text.png"
MAX_BYTES = 150_000


def main(source: str | Path = ROOT / "examples/sentences.txt") -> None:
    units = [unit._replace(numbered=True) for unit in read_units(source)]
    html = render_marked_page(zip(units, cged.load().predict(units), strict=True))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 300}, device_scale_factor=1.5)
        page.set_content(html)
        picture = Image.open(BytesIO(page.screenshot(full_page=True))).convert("RGB")
    picture.quantize(256, Image.Quantize.MEDIANCUT).save(PICTURE, optimize=True)
    size = PICTURE.stat().st_size
    print(f"{PICTURE}: {size:,} bytes")
    if size > MAX_BYTES:
        sys.exit(f"that is over {MAX_BYTES:,} bytes: use a shorter text")


if __name__ == "__main__":
    main(*sys.argv[1:])
