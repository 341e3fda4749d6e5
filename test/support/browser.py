"""Drives a headless Chromium through its DevTools pipe, with real mouse and key events."""

import fcntl
import json
import os
import select
import shutil
import subprocess
from base64 import b64decode

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--remote-debugging-pipe"),
)
_PATIENCE_SECONDS = 120
_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
_KEY_CODES = {"Tab": 9, "ArrowUp": 38}
"""The browser acts on a key itself only if it has its code."""
CTRL = 2


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


class Browser:
    def __init__(self, profile):
        commands, self._commands = os.pipe()
        self._replies, replies = os.pipe()
        # Chromium takes its two pipes as files 3 and 4, so ours must first be out of their way.
        theirs = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 10) for each in (commands, replies)]
        flags = [*_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        self._process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 3<&{theirs[0]} 4>&{theirs[1]}', "bash", find_chromium(), *flags],
            pass_fds=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for each in (commands, replies, *theirs):
            os.close(each)
        self._pending, self._calls, self._session, self._events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        """Chromium ends when its pipe does."""
        os.close(self._commands)
        self._process.wait(_PATIENCE_SECONDS)
        os.close(self._replies)

    def _receive(self):
        while b"\0" not in self._pending:
            assert select.select([self._replies], [], [], _PATIENCE_SECONDS)[0], "Chromium does not answer"
            chunk = os.read(self._replies, 1 << 20)
            assert chunk, "Chromium has ended"
            self._pending += chunk
        text, _, self._pending = self._pending.partition(b"\0")
        if "method" in (message := json.loads(text)):
            self._events.append(message)
        return message

    def call(self, method, **parameters):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def events(self, *methods):
        """Since the page was opened."""
        return [event["params"] for event in self._events if event["method"] in methods]

    @property
    def errors(self):
        logged = [each for each in self.events("Log.entryAdded") if each["entry"]["level"] == "error"]
        return self.events("Runtime.exceptionThrown") + logged

    def open(self, path, *, width=1440, height=900, dark=False):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self._events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.events("Page.loadEventFired"):
            self._receive()
        self.value(_FRAMES)

    def value(self, script):
        outcome = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in outcome, outcome
        return outcome["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.innerText)")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def box(self, selector, containing=""):
        """Where the first such element is, once it has been scrolled into view."""
        return self.value(f"""(() => {{
            const all = [...document.querySelectorAll({json.dumps(selector)})];
            const found = all.find(each => each.innerText.includes({json.dumps(containing)}));
            found.scrollIntoView({{block: "nearest", inline: "nearest"}});
            return found.getBoundingClientRect().toJSON();
        }})()""")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)
        self.value(_FRAMES)

    def drag(self, x, y, to_x):
        self.mouse("Pressed", x, y, button="left", clickCount=1)
        self.mouse("Moved", to_x, y, button="left")
        self.mouse("Released", to_x, y, button="left", clickCount=1)

    def click_at(self, x, y):
        self.drag(x, y, x)

    def click(self, selector, containing=""):
        box = self.box(selector, containing)
        self.click_at(box["x"] + min(box["width"] / 2, 20), box["y"] + min(box["height"] / 2, 9))

    def press(self, *keys):
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=_KEY_CODES.get(key, 0))
        self.value(_FRAMES)

    def screenshot(self):
        return b64decode(self.call("Page.captureScreenshot")["data"])
