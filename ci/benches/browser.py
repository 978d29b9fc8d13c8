"""Drives headless Chromium over its DevTools pipe, for the report's tests and benchmark."""

import base64
import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

Json = Any

# A page that hangs fails its test after this many seconds.
PATIENCE = 300
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    # Containers run as root and lack what the sandbox needs. Only our own pages are opened.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    # A page's requests are still seen, but neither they nor the browser's own go anywhere.
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Page:
    """One tab. Each of its methods raises if the page has logged an error or made a request."""

    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self._commands, self._messages = commands, _messages(replies)
        self._session: dict[str, str] = {}
        self._url, self._is_loaded = "", False
        tab = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=tab, flatten=True)
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")
        self.resize(1440, 900)

    def call(self, method: str, **params: object) -> Json:
        command = {"id": 1, "method": method, "params": params, **self._session}
        self._commands.write(json.dumps(command).encode() + b"\0")
        self._commands.flush()
        while "id" not in (message := self._receive()):
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def _receive(self) -> Json:
        message = next(self._messages)
        event, params = message.get("method"), message.get("params")
        self._is_loaded |= event == "Page.loadEventFired"
        if event in ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"]:
            raise RuntimeError(f"the page logged {json.dumps(params):.2000}")
        if event == "Network.requestWillBeSent" and params["request"]["url"] != self._url:
            raise RuntimeError(f"the page requested {params['request']['url']}")
        return message

    def open(self, path: Path, fragment: str = "") -> None:
        """Loads a file afresh, and waits until it has been drawn."""
        if self._url:
            self._navigate("about:blank")
        self._navigate(path.resolve().as_uri(), fragment)
        self.wait_for_paint()

    def _navigate(self, url: str, fragment: str = "") -> None:
        self._url, self._is_loaded = url, False
        self.call("Page.navigate", url=url + fragment)
        while not self._is_loaded:
            self._receive()

    def wait_for_paint(self) -> None:
        self.evaluate("new Promise((go) => requestAnimationFrame(() => setTimeout(go)))")

    def evaluate(self, script: str) -> Json:
        done = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in done:
            raise RuntimeError(f"{script}: {done['result'].get('description')}")
        return done["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        """The text of each element that matches."""
        elements = f"document.querySelectorAll({json.dumps(selector)})"
        return list(self.evaluate(f"[...{elements}].map((each) => each.textContent)"))

    def click(self, selector: str) -> None:
        """Clicks with the mouse in the middle of the first element that matches."""
        x, y = self.evaluate(f"""{{
          const element = document.querySelector({json.dumps(selector)});
          element.scrollIntoView({{ block: "center", inline: "center" }});
          const {{ x, y, width, height }} = element.getBoundingClientRect();
          [x + width / 2, y + height / 2];
        }}""")
        for kind in ["mousePressed", "mouseReleased"]:
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys: str) -> None:
        """Presses keys, each a character or a name such as ArrowDown."""
        for key in keys:
            text = key if len(key) == 1 else "\r" * (key == "Enter")
            code = {"Tab": 9, "Enter": 13, "Escape": 27}.get(key, 0)
            for kind in ["keyDown", "keyUp"]:
                self.call(
                    "Input.dispatchKeyEvent",
                    type=kind,
                    key=key,
                    text=text,
                    windowsVirtualKeyCode=code,
                )

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme: str) -> None:
        """Makes the system's colour scheme `light` or `dark`."""
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


def _messages(replies: IO[bytes]) -> Iterator[Json]:
    rest = b""
    while chunk := replies.read(1 << 20):
        *whole, rest = (rest + chunk).split(b"\0")
        yield from map(json.loads, whole)
    raise RuntimeError("Chromium has gone; ci/setup installs it")


@contextmanager
def browse() -> Iterator[Page]:
    """Starts a browser with no history, and ends it afterwards."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # The protocol is spoken on descriptors 3 and 4.
        start = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        command = [*start, *FLAGS, f"--user-data-dir={home}"]
        with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
            assert browser.stdin and browser.stdout
            watchdog = threading.Timer(PATIENCE, browser.kill)
            watchdog.start()
            try:
                yield Page(browser.stdin, browser.stdout)
            finally:
                watchdog.cancel()
                browser.terminate()
