"""Headless Chromium, driven through a pipe. It resolves no name, reports to nobody and keeps nothing."""

import base64
import contextlib
import itertools
import json
import os
import subprocess
import tempfile
from pathlib import Path

FLAGS = """--headless --no-sandbox --disable-gpu --remote-debugging-pipe --no-first-run --no-pings --no-proxy-server
--disable-background-networking --disable-component-update --disable-breakpad --disable-crash-reporter --disable-sync
--disable-domain-reliability --disable-extensions --disable-default-apps --metrics-recording-only --password-store=basic
--disable-features=MediaRouter,OptimizationHints,Translate,NetworkTimeServiceQuerying,DnsOverHttps --hide-scrollbars"""


class Page:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session, self.events = process, itertools.count(1), b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def _next(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "the browser has ended; is chromium installed?"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._next()).get("id") != request["id"]:
            self.events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1280, height=900, theme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])
        self.events.clear()
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._next())

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => node.textContent)")

    def mouse(self, selector, *kinds):
        """Real events of the mouse, at the middle of the element."""
        x, y = self.value(f"""{{
            const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: "center"}});
            const box = node.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2] }}""")
        for kind in kinds:
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def click(self, selector):
        self.mouse(selector, "mousePressed", "mouseReleased")

    def faults(self):
        """Exceptions, complaints of the browser, and every request but that for the page."""
        kinds = ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")
        return [*(each for kind in kinds for each in self.seen(kind)), *self.seen("Network.requestWillBeSent")[1:]]

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def browser():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        flags = [*FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={home}"]
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", "chromium", *flags]
        buses = {f"DBUS_{kind}_BUS_ADDRESS": "disabled:" for kind in ("SESSION", "SYSTEM")}
        variables = {"PATH": os.environ["PATH"], "HOME": home, **buses}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables) as process:
            try:
                yield Page(process)
            finally:
                process.terminate()
