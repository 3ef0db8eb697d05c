"""Headless Chromium. `python3 browser.py GOV` times how long it takes to open the largest reports."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import ledgers
from playwright.sync_api import Browser, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


@contextmanager
def chromium() -> Iterator[Browser]:
    path = shutil.which("chromium")
    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=path, args=FLAGS)) as browser,
    ):
        yield browser


def seconds_to_open(browser: Browser, report: Path) -> float:
    with browser.new_page() as page:
        began = time.perf_counter()
        page.goto(report.as_uri())
        page.evaluate(PAINTED)
        return time.perf_counter() - began


def main(gov: str) -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        root = Path(folder)
        report = root / "report.html"
        for name, which in {
            "27 steps": ledgers.story(root / "story"),
            "100,000 steps": ledgers.long(root / "long", 100_000),
            "1,000 sessions": ledgers.team(root / "team", 1000),
        }.items():
            subprocess.run([gov, "report", which, "-o", report], check=True)
            median = statistics.median(seconds_to_open(browser, report) for _ in range(5))
            size = report.stat().st_size / 1e6
            print(f"{name}: {size:.2f} MB, opens in {median:.2f} s (median of 5)")


if __name__ == "__main__":
    main(sys.argv[1])
