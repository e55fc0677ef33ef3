"""Servers on loopback. The web server honours ranges, counts what it sends, and can be told to misbehave."""

import contextlib
import functools
import gzip
import http.server
import os
import re
import subprocess
import sys
import threading


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, path = self.server, self.translate_path(self.path)
        if answer := server.intercept(self):
            return self.answer(*answer)
        if not os.path.isfile(path):
            if not server.lists_folders and os.path.isdir(path):
                return self.send_error(404)
            return super().do_GET() if self.command == "GET" else super().do_HEAD()
        with open(path, "rb") as file:
            self.send_file(file)
        return None

    do_HEAD = do_GET

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def send_file(self, file):
        server, status = self.server, os.fstat(file.fileno())
        size, headers = status.st_size, server.validators(status)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if server.honours_ranges else None
        start, end = (int(wanted[1]), min(int(wanted[2]) + 1, size)) if wanted else (0, size)
        if server.gzips(self):
            body = gzip.compress(file.read(), mtime=0)
            return self.answer(206 if wanted else 200, {"Content-Encoding": "gzip"}, body[start:end])
        self.answer(206 if wanted else 200, {"Content-Length": end - start, **headers})
        if self.command == "HEAD":
            return None
        with server.lock:
            server.requests += 1
            if server.drops(server.requests):
                end = (start + end) // 2
            server.sent += end - start
        if server.wants_company and end - start > 1 << 20:
            with contextlib.suppress(threading.BrokenBarrierError):
                server.wants_company.wait(60)
                server.had_company = True
                server.wants_company.abort()
        file.seek(start)
        self.wfile.write(file.read(end - start))
        return None


@contextlib.contextmanager
def web_server(folder):
    """`intercept(request)` may give a status, headers and a body to answer with. Conditions are ignored."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.handle_error = lambda *_: None  # a client that hangs up
    server.lock, server.validators = threading.Lock(), lambda status: {}
    server.drops = server.intercept = server.gzips = lambda request: False
    server.honours_ranges = server.lists_folders = True
    server.requests = server.sent = 0
    server.wants_company, server.had_company = None, False  # a barrier holds the first large answer for a second one
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


@contextlib.contextmanager
def ftp_server(folder):
    """Gives its URL, which holds the password "SECRET". A process of its own, since it changes directory."""
    code = """if True:
        import logging, sys
        from pyftpdlib import authorizers, handlers, servers
        logging.basicConfig(level=logging.CRITICAL)
        handlers.FTPHandler.authorizer = authorizers.DummyAuthorizer()
        handlers.FTPHandler.authorizer.add_user("user", "SECRET", sys.argv[1], perm="elradfmw")
        handlers.FTPHandler.auth_failed_timeout = 0
        server = servers.FTPServer(("127.0.0.1", 0), handlers.FTPHandler)
        print(server.address[1], flush=True)
        server.serve_forever()"""
    with subprocess.Popen([sys.executable, "-c", code, folder], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"ftp://user:SECRET@127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()
