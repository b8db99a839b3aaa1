"""How soon the next card is on screen after a key: python -m benchmarks.inbox [--seeds FOLDER]"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import Page, sync_playwright

from benchmarks.scale.sites import PAGES, prepared

ENTRIES, ROUNDS, WARM_UP = 1000, 20, 2
READING_MS = 1000
TARGET_MS = 50

# Times are from the key's own timestamp. A message posted in an animation frame arrives after its paint.
WATCH = """() => {
  const before = document.querySelector("#card").dataset.at;
  const title = (card) => card.querySelector(".card-head").textContent;
  const first = title(document.querySelector("#card"));
  const paintedWhen = (isDone) => new Promise((resolve) => {
    const look = () => {
      if (!isDone()) return requestAnimationFrame(look);
      const channel = new MessageChannel();
      channel.port1.onmessage = () => resolve(performance.now());
      channel.port2.postMessage(null);
    };
    requestAnimationFrame(look);
  });
  const isNew = (card) => card.checkVisibility() && title(card) !== first;
  window.timed = new Promise((resolve) => addEventListener("keydown", async ({ timeStamp }) => {
    const times = await Promise.all([
      paintedWhen(() => [...document.querySelectorAll(".card-pane")].some(isNew)),
      paintedWhen(() => document.querySelector("#card").dataset.at !== before),
    ]);
    resolve(times.map((time) => time - timeStamp));
  }, { capture: true, once: true }));
}"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inbox")
    parser.add_argument("--seeds", type=Path, help="a folder that keeps the seeded data between runs")
    parser.set_defaults(tiny=False)
    options = parser.parse_args()
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    with tempfile.TemporaryDirectory(prefix="filmroom-benchmark-") as scratch:
        site = prepared(ENTRIES, Path(scratch), options)
        with site.served(), sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            address = f"http://{site.address}"
            page.context.add_cookies([{"name": "sessionid", "value": site.session, "url": address}])
            page.goto(f"{address}{PAGES}/inbox/?status=pending")
            load = os.getloadavg()[0]
            print(f"{ENTRIES:,} synthetic entries, on {os.cpu_count()} cores, with a load of {load:.1f}")
            print(f"In ms from the key, {ROUNDS} presses each\n")
            print("| Key | On screen, median | p95 | Takes a decision, median | p95 |\n|---|---|---|---|---|")
            slowest = max(_report(page, key) for key in "aj")
    if slowest > TARGET_MS:
        raise SystemExit(f"\nMissed: a p95 of {slowest:.0f} ms to be on screen, against {TARGET_MS}.")


def _report(page: Page, key: str) -> float:
    """Prints a row, and returns the p95 of the time to be on screen."""
    rounds = [_time_press(page, key) for _ in range(WARM_UP + ROUNDS)][WARM_UP:]
    figures = [
        figure
        for times in zip(*rounds, strict=True)
        for figure in (median(times), quantiles(times, n=20, method="inclusive")[-1])
    ]
    print(f"| `{key}` | " + " | ".join(f"{figure:.0f}" for figure in figures) + " |")
    return float(figures[1])


def _time_press(page: Page, key: str) -> list[float]:
    page.wait_for_timeout(READING_MS)
    page.evaluate(WATCH)
    page.keyboard.press(key)
    times: list[float] = page.evaluate(
        "Promise.race([timed, new Promise((_, fail) => setTimeout(fail, 30000, 'No next card came.'))])"
    )
    return times


if __name__ == "__main__":
    main()
