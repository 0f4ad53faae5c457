"""Make the README's picture of a run's report: python tools/screenshot.py RUN_FOLDER [PICTURE].

It needs Chromium on the PATH, and looks best with the Inter font installed.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from playwright.sync_api import sync_playwright

from tradefloor.cli.output import open_folder
from tradefloor.report import write_report

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "report.png"
WIDTH, MARGIN = 1200, 14  # pixels


def main(folder: Path, picture: Annotated[Path, typer.Argument()] = PICTURE) -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        report = write_report(open_folder(folder), Path(scratch, "report.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": WIDTH, "height": 1200}, device_scale_factor=2, offline=True
        )
        page.goto(report.as_uri())
        page.wait_for_selector("#equity .chart svg")
        chart = page.locator("#equity").bounding_box()
        height = chart["y"] + chart["height"] + MARGIN
        page.screenshot(path=picture, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})
    print(f"Wrote {picture}")


if __name__ == "__main__":
    typer.run(main)
