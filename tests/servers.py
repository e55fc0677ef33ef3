"""A web server on loopback that honours ranges, counts what it sends, and can be told to misbehave."""

import contextlib
import functools
import http.server
import os
import re
import threading
import time


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, path = self.server, self.translate_path(self.path)
        if not os.path.isfile(path):
            return super().do_GET() if server.lists_folders else self.send_error(404)
        size = os.path.getsize(path)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if server.honours_ranges else None
        start, end = (int(wanted[1]), min(int(wanted[2]) + 1, size)) if wanted else (0, size)
        self.send_response(206 if wanted else 200)
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        with server.lock:
            server.requests += 1
            if server.drops(server.requests):
                end = (start + end) // 2
            server.sent += end - start
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        time.sleep(server.delay)
        with server.lock:
            server.active -= 1
        with open(path, "rb") as file:
            file.seek(start)
            self.wfile.write(file.read(end - start))
        return None


@contextlib.contextmanager
def web_server(folder):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.lock, server.drops = threading.Lock(), lambda request: False
    server.honours_ranges = server.lists_folders = True
    server.requests = server.sent = server.active = server.most_active = server.delay = 0
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
