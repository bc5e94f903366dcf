"""Headless browsers for the test session: Chromium by Playwright, Firefox by WebDriver BiDi."""

import json
import re
import shutil
import subprocess
from itertools import count
from pathlib import Path

import pytest

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1200, "height": 800}
MARKUP_TEXT = "</script><img src=x onerror=document.title='hit'>😀他比我很高"


def find_program(*names):
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, f"the browser tests need {names[0]} on the PATH"
    return program


def make_url(target):
    return target.as_uri() if isinstance(target, Path) else target


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"))


@pytest.fixture(scope="session")
def _chromium_tab(chromium):
    """A new tab costs a new process, so the tests share one."""
    return chromium.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()


@pytest.fixture
def open_page(_chromium_tab):
    """Opens a file or a URL with empty storage. The test fails if the page logs an error."""
    tab, errors = _chromium_tab, []

    def record_error(error):
        errors.append(str(error))

    def record_message(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            errors.append(message.text)

    def open_target(target, size=DESKTOP):
        tab.goto("about:blank")
        if origin := re.match("http://[^/]+", str(target)):
            session = tab.context.new_cdp_session(tab)
            session.send("Storage.clearDataForOrigin", {"origin": origin[0], "storageTypes": "all"})
        tab.set_viewport_size(size)
        tab.emulate_media(media="null")
        tab.goto(make_url(target))
        return tab

    tab.on("pageerror", record_error)
    tab.on("console", record_message)
    yield open_target
    tab.remove_listener("pageerror", record_error)
    tab.remove_listener("console", record_message)
    assert errors == []


class FirefoxTab:
    """Playwright drives only its own build of Firefox, so this speaks the standard protocol."""

    def __init__(self, connection):
        self._connection, self._ids = connection, count()
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self._connection.send(
            json.dumps({"id": next(self._ids), "method": method, "params": params})
        )
        reply = json.loads(self._connection.recv(120))
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, target, size=DESKTOP):
        self.send("browsingContext.setViewport", context=self.context, viewport=size)
        url = make_url(target)
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        source = f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        target = {"context": self.context}
        reply = self.send("script.evaluate", expression=source, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def wait_for_selector(self, selector):
        self.evaluate(
            f"new Promise(resolve => setInterval(() => document.querySelector({selector!r})"
            " && resolve(), 50))"
        )

    def click(self, selector):
        self.wait_for_selector(selector)
        self.evaluate(f"document.querySelector({selector!r}).click()")

    def get_texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].map(n => n.textContent)"
        )


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    from websockets.sync.client import connect

    profile = tmp_path_factory.mktemp("firefox")
    program = find_program("firefox-esr", "firefox")
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            matches = (re.search(r"BiDi listening on (\S+)", line) for line in process.stderr)
            url = next(filter(None, matches))[1]
            with connect(f"{url}/session", proxy=None, max_size=None, open_timeout=120) as socket:
                yield FirefoxTab(socket)
        finally:
            process.terminate()
