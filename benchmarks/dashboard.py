"""Time the dashboard in Chromium, which shares the cores with it, and weigh a hosted server with three visitors.

python benchmarks/dashboard.py speed     # cold start, the default walkthrough, and clicks with and without a job
python benchmarks/dashboard.py crowd     # three visitors make the walkthrough at once; peak memory
"""

import argparse
import statistics
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.dashboard import chromium, click, serve, settle

# The button to click, and what shows once that step is done.
WALKTHROUGH = (
    ("demo", ".vfl-parties"),
    ("next", ".st-key-step_features_here >> text=check"),
    ("next", ".st-key-sampling_actions"),
    ("next", ".st-key-train"),
    ("train", "text=All runs"),
    ("next", ".st-key-score button:enabled"),
    ("score", "text=Scored 15,000"),
    ("next", ".st-key-settle"),
    ("settle", "text=is settled"),
)
PAGES = ("data", "features", "sampling", "training", "inference", "ledger")
# Milliseconds from a click on a link until its page has been sent in full.
TIMED_CLICK = """async (link, name) => {
    const start = performance.now();
    link.click();
    const done = () => document.querySelector('.vfl-title h1')?.textContent.toLowerCase() === name
        && document.querySelector('[data-test-script-state=notRunning]');
    while (!done() && performance.now() - start < 30000) await new Promise(next => setTimeout(next, 5));
    return performance.now() - start;
}"""


def new_page(browser):
    page = browser.new_context(viewport={"width": 1366, "height": 768}).new_page()
    page.set_default_timeout(300_000)
    return page


def walk(pages) -> None:
    for key, shown in WALKTHROUGH:
        start = time.perf_counter()
        for page in pages:
            page.locator(f".st-key-{key} button:visible").first.click()
        for page in pages:
            page.locator(shown).first.wait_for()
            settle(page)
        print(
            f"  {key:7} -> {pages[0].url.partition('?')[0].rpartition('/')[2]:10} {time.perf_counter() - start:5.1f} s"
        )


def switch_pages(page, title: str, rounds: int) -> None:
    times = {name: [] for name in PAGES}
    for _ in range(rounds):
        for name in PAGES:
            times[name].append(page.locator(f"[class*=st-key-step_{name}] a").evaluate(TIMED_CLICK, name) / 1000)
            page.wait_for_timeout(400)
    print(f"{title}: " + ", ".join(f"{name} {statistics.median(times[name]):.2f} s" for name in PAGES))


def speed(browser, scratch: str) -> None:
    page, start = new_page(browser), time.perf_counter()
    with serve(scratch) as address:
        listening = time.perf_counter() - start
        page.goto(address)
        page.locator(".st-key-demo button").wait_for()
        print(f"First page: {time.perf_counter() - start:.2f} s from the command ({listening:.2f} s until it listens)")
        settle(page)
        start = time.perf_counter()
        walk([page])
        print(f"Walkthrough: {len(WALKTHROUGH)} clicks, {time.perf_counter() - start:.1f} s with drawing")
        switch_pages(page, "Opening a page", 2)

        page.locator(".st-key-step_training a").click()
        for control in ("Train another model", "Boosted trees"):
            settle(page, control).get_by_text(control).first.click()
        settle(page).locator(".st-key-train button").click()
        page.locator(".st-key-job").wait_for()
        switch_pages(page, "While boosting runs", 1)
        if page.locator(".st-key-job").count():
            click(page, "cancel")
        else:
            print("  (The job ended before the last of these.)")


@contextmanager
def peak_memory():
    """Of the server and its workers together. Proportional set size counts a shared library once."""
    (server,) = (child for child in psutil.Process().children() if "streamlit" in child.cmdline())
    peaks, stop = {"PSS": 0, "RSS": 0, "RSS without workers": 0}, threading.Event()

    def watch() -> None:
        while not stop.wait(0.2):
            with suppress(psutil.Error):
                sizes = [process.memory_full_info() for process in (server, *server.children(recursive=True))]
                peaks["PSS"] = max(peaks["PSS"], sum(size.pss for size in sizes))
                peaks["RSS"] = max(peaks["RSS"], sum(size.rss for size in sizes))
                peaks["RSS without workers"] = max(peaks["RSS without workers"], sizes[0].rss)

    threading.Thread(target=watch, daemon=True).start()
    yield
    stop.set()
    print("Peak memory: " + ", ".join(f"{size / 1e6:,.0f} MB {name}" for name, size in peaks.items()))


def crowd(browser, scratch: str) -> None:
    with serve(scratch, hosted=True) as address, peak_memory():
        pages = [new_page(browser) for _ in range(3)]
        for page in pages:
            page.goto(address)
            settle(page, "Try the demo")
        start = time.perf_counter()
        walk(pages)
        print(f"Three visitors finished in {time.perf_counter() - start:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "crowd"])
    measure = {"speed": speed, "crowd": crowd}[parser.parse_args().what]
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        measure(browser, scratch)


if __name__ == "__main__":
    main()
