"""The web app under test: a real server, and a real browser.

`python -m tests.browsing URL PREFIX` saves pictures of a page at both widths, in light and dark.
"""

import contextlib
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

sys.path.insert(0, str(Path(__file__).parent))

from support import PATIENCE, PROGRAM, eventually, free_port, listening, need, require, running

WIDE, PHONE = {"width": 1360, "height": 850}, {"width": 390, "height": 800}


class App:
    """A running app's API. Paths are relative to /api/, unless they begin with a slash."""

    def __init__(self, port, process=None):
        self.url, self.process = f"http://127.0.0.1:{port}/", process
        eventually(lambda: listening(port) or (process and process.poll() is not None), "the app")
        self.status("/healthz")

    def open(self, path, body=None, **headers):
        address = self.url + (path[1:] if path.startswith("/") else f"api/{path}")
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        data = None if body is None else json.dumps(body).encode()
        request = Request(address, data, {"Content-Type": "application/json"} | headers)
        try:
            return urlopen(request, timeout=PATIENCE)
        except HTTPError as refusal:
            return refusal

    def status(self, path, body=None, **headers):
        with self.open(path, body, **headers) as answer:
            return answer.status

    def get(self, path, **query):
        return self._json(self.open(f"{path}?{urlencode(query)}" if query else path))

    def post(self, path, body=None):
        return self._json(self.open(path, body or {}))

    def _json(self, answer):
        with answer:
            assert answer.status == 200, answer.read()
            return json.load(answer)


@contextlib.contextmanager
def reviewing(folder, *options, **environment):
    """Run `streamer review`. Unless XDG_STATE_HOME is given, its workspace ends with it."""
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryFile("w+") as log:
        command = [*PROGRAM, "review", folder, "--web", f":{(port := free_port())}", *options]
        variables = os.environ | {"XDG_STATE_HOME": state} | environment
        with running(command, env=variables, stderr=log) as process:
            try:
                yield App(port, process)
                process.terminate()
                process.wait(PATIENCE)
            finally:
                log.seek(0)
                print(said := log.read(), file=sys.stderr)
        assert "Traceback" not in said


@contextlib.contextmanager
def chromium():
    need(shutil.which("chromium"), "needs the chromium browser")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with require("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@contextlib.contextmanager
def checked_page(browser):
    """A page that may raise no error, break no security policy, and ask no other host."""
    with browser.new_context(viewport=WIDE) as context:
        page, errors, addresses = context.new_page(), [], []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", errors.append)
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        page.on("request", lambda request: addresses.append(request.url))
        yield page
    assert not errors, errors
    local = "http://127.0.0.1:", "data:", "blob:", "file:"
    assert all(address.startswith(local) for address in addresses)


@contextlib.contextmanager
def stopped(*processes):
    for process in processes:
        os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            with contextlib.suppress(ProcessLookupError):  # watch replaces what stays stopped
                os.kill(process.pid, signal.SIGCONT)


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size(WIDE)
    return fits


def save_pictures(page, prefix):
    for name, size in ("phone", PHONE), ("wide", WIDE):
        page.set_viewport_size(size)
        for scheme in "light", "dark":
            page.emulate_media(color_scheme=scheme)
            page.wait_for_timeout(700)
            page.screenshot(path=f"{prefix}-{name}-{scheme}.png")


if __name__ == "__main__":
    with chromium() as browser, checked_page(browser) as page:
        page.goto(sys.argv[1])
        page.wait_for_timeout(2000)
        save_pictures(page, sys.argv[2])
