"""A headless Chromium, driven over its DevTools pipe. It opens only files and 127.0.0.1."""

import base64
import json
import os
import select
import shutil
import subprocess

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TIMEOUT_S = 120
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe",
         "--allow-pre-commit-input"]  # Or it drops what the mouse does before the first frame.


class Browser:
    """One tab. `complaints` is what the page has put in the console, and `requests` is every URL
    that it has asked for, since it was opened."""

    def __init__(self, profile):
        theirs_in, self._out = os.pipe()
        self._in, theirs_out = os.pipe()
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # It wants the pipe as descriptors 3 and 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", CHROMIUM, *flags],
            stdin=theirs_in, stdout=theirs_out, stderr=subprocess.DEVNULL)
        os.close(theirs_in)
        os.close(theirs_out)
        self._unread, self._events, self._calls, self._session = b"", [], 0, {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._in], [], [], TIMEOUT_S)[0], "Chromium does not answer"
            chunk = os.read(self._in, 1 << 20)
            if not chunk:
                raise ChildProcessError("Chromium has ended")
            self._unread += chunk
        text, self._unread = self._unread.split(b"\0", 1)
        self._events.append(json.loads(text))
        return self._events[-1]

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        os.write(self._out, json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._calls:
            continue
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path, width=1200, scheme="light", media="screen", script=True):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", media=media,
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call("Emulation.setScriptExecutionDisabled", value=not script)
        self._events.clear()
        url = path if isinstance(path, str) else path.as_uri()
        loader = self.call("Page.navigate", url=url)["loaderId"]
        while not any((event["name"], event["loaderId"]) == ("load", loader)
                      for event in self._seen("Page.lifecycleEvent")):
            self._receive()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def mouse(self, kind, selector, x=0.5, y=0.5, clicks=1):
        """`kind` is Moved, Pressed or Released; x and y are shares of the element."""
        box = self.evaluate(f"(e => (e.scrollIntoView({{block: 'center'}}), e.getBoundingClientRect"
                            f"().toJSON()))(document.querySelector({json.dumps(selector)}))")
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", clickCount=clicks,
                  button="none" if kind == "Moved" else "left",
                  x=box["x"] + x * box["width"], y=box["y"] + y * box["height"])

    def click(self, selector, **where):
        self.mouse("Pressed", selector, **where)
        self.mouse("Released", selector, **where)

    def screenshot(self, path):
        picture = self.call("Page.captureScreenshot", captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(picture["data"]))

    @property
    def complaints(self):
        self.evaluate("0")  # Takes in the events that are on their way.
        return self._seen("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")

    @property
    def requests(self):
        return [seen["request"]["url"] for seen in self._seen("Network.requestWillBeSent")]

    def close(self):
        os.close(self._out)  # At which it ends.
        try:
            self._process.wait(30)
        finally:
            self._process.kill()
            os.close(self._in)
