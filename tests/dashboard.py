"""The dashboard for tests and screenshots: headless with `open_page`, or in Chromium with `serve` and `chromium`."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def open_page(name, folder, monkeypatch):
    """An AppTest of that page, in a personal app on the project at `folder`."""
    from streamlit.testing.v1 import AppTest

    monkeypatch.setenv("VFL_PERSONAL", "1")
    monkeypatch.setenv("VFL_PROJECT", str(folder))
    monkeypatch.setenv("VFL_HOME", str(Path(folder).parent))
    monkeypatch.setattr("vfl.ui.hosting.is_personal_server", lambda: True)
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=60).run()
    if name:
        app.switch_page(f"pages/{name}.py").run()
    return finish_jobs(app, folder)


def finish_jobs(app, folder):
    """Wait for the project's jobs, including any that the page starts by itself, and draw the page again."""
    from vfl.ui.shelf import desk_at

    desk = desk_at(Path(folder).resolve())
    while job := desk.latest:
        assert job.finished.wait(120)
        app.run()
        if desk.latest is job:
            break
    assert not app.exception, app.exception
    return app


def page_text(app):
    """Everything that an AppTest's page says, with findings and sections as HTML."""
    kinds = ("html", "markdown", "caption", "error", "warning", "info", "success")
    return "\n".join(element.proto.body for kind in kinds for element in app.get(kind))


@contextmanager
def serve(scratch, project=None, hosted=False, **environment):
    """A cold server on 127.0.0.1, with its files in `scratch`. Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    if hosted:
        command = ["streamlit", "run", "app.py", "--server.address=127.0.0.1", f"--server.port={port}"]
    else:
        command = ["vfl", "app", *([str(project)] if project else []), f"--port={port}", "--no-browser"]
    settings = {"VFL_HOME": f"{scratch}/projects", "VFL_VISITORS": f"{scratch}/visitors", "PYTHONPATH": str(ROOT)}
    settings["STREAMLIT_LOGGER_HIDE_WELCOME_MESSAGE"] = "true"
    server = subprocess.Popen([sys.executable, "-m", *command], cwd=ROOT, env=os.environ | settings | environment)
    try:
        deadline = time.monotonic() + 90
        while not _listening(port):
            assert server.poll() is None, "The server exited."
            assert time.monotonic() < deadline, "The server did not start."
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        try:
            server.wait(10)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield browser
        browser.close()


def visit(browser, address, text=None, width=1366, dark=False):
    """A new visitor, with cookies of their own."""
    viewport = {"width": width, "height": width * 9 // 16}
    page = browser.new_context(viewport=viewport, color_scheme="dark" if dark else "light").new_page()
    page.set_default_timeout(90_000)
    page.goto(address)
    return settle(page, text)


def click(page, key, then=None):
    """Click the button with that Streamlit key, and wait for the text `then`."""
    page.locator(f".st-key-{key} button:visible").first.click()
    return settle(page, then)


def settle(page, text=None):
    """Wait for `text`, and for the script and any job to end."""
    page.locator(".st-key-steps").wait_for(state="attached")
    if text:
        page.get_by_text(text).first.wait_for()
    else:
        page.wait_for_timeout(300)
    page.locator(".st-key-job").wait_for(state="detached")
    page.locator("[data-test-script-state=notRunning]").wait_for()
    assert page.locator("[data-testid=stException]").count() == 0
    return page


def screenshot(page, path):
    """The whole page, which Streamlit scrolls inside the window."""
    viewport = page.viewport_size
    height = page.locator("[data-testid=stMain]").evaluate("main => main.scrollHeight")
    page.set_viewport_size(viewport | {"height": max(height, viewport["height"])})
    page.mouse.move(0, 0)
    page.wait_for_timeout(800)
    page.screenshot(path=path)
    page.set_viewport_size(viewport)


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
