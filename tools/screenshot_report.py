"""Turns a report into the README's picture. Needs Chromium on PATH.

python tools/screenshot_report.py demo/simulated_report.html [docs/report.png]
"""

import argparse
import io
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, Playwright, sync_playwright

MOST_BYTES = 300_000
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def launch(playwright: Playwright) -> Browser:
    return playwright.chromium.launch(executable_path=find_chromium(), args=[*OFFLINE, "--disable-gpu"])


def screenshot(report: Path, scheme: str) -> Image.Image:
    """The page with its second ship chosen and the whole scene in view."""
    with sync_playwright() as playwright:
        page = launch(playwright).new_page(viewport={"width": 1440, "height": 580})
        page.emulate_media(color_scheme="dark" if scheme == "dark" else "light")
        page.goto(report.resolve().as_uri())
        page.evaluate("document.querySelector('#ships tbody').rows[1]?.click(); document.activeElement.blur()")
        page.evaluate("document.querySelector('#fit').click()")
        page.wait_for_timeout(500)
        return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def compress(image: Image.Image) -> bytes:
    """A PNG of 128 colours and as many greys as fit. Speckle does not compress, so its greys are what has to give."""
    colours = image.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=1)
    pixels = np.asarray(image)
    is_grey = np.ptp(pixels, axis=2) == 0
    for step in (1, 2, 3, 4, 6, 8, 12):
        greys = 128 + ((pixels[..., 0] / 2 / step).round() * step).clip(max=127)
        indexed = Image.fromarray(np.where(is_grey, greys, colours).astype(np.uint8))
        indexed.putpalette(
            bytes(colours.getpalette()).ljust(384, b"\0") + bytes(np.arange(0, 256, 2).repeat(3).tolist())
        )
        file = io.BytesIO()
        indexed.save(file, "PNG", optimize=True)
        if file.tell() < MOST_BYTES:
            return file.getvalue()
    sys.exit(f"the picture does not fit in {MOST_BYTES:,} bytes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("report", type=Path)
    parser.add_argument("out", type=Path, nargs="?", default=Path(__file__).parents[1] / "docs/report.png")
    parser.add_argument("--scheme", choices=["dark", "light"], default="dark")
    args = parser.parse_args()
    if not args.report.is_file():
        sys.exit(f"{args.report}: no such file")
    if not find_chromium():
        sys.exit("chromium is not on PATH")
    print(f"Wrote {args.out}, {args.out.write_bytes(compress(screenshot(args.report, args.scheme))):,} bytes")
