"""Serves the playground on localhost. A path that it lacks, such as a lesson's, is the manual's."""

import contextlib
import os
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

playground, manual = sys.argv[1:]


class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        self.directory = playground
        if not os.path.exists(super().translate_path(path)):
            self.directory = manual
        return super().translate_path(path)

    def log_message(self, *_: object, **__: object) -> None:
        pass


try:
    server = ThreadingHTTPServer(("127.0.0.1", 8000), Handler)
except OSError:  # the port is taken, and 0 asks for a free one
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"Open http://127.0.0.1:{server.server_port}/ in a browser. Ctrl-C stops it.", flush=True)
with contextlib.suppress(KeyboardInterrupt):
    server.serve_forever()
