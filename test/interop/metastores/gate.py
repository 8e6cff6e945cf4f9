"""A relay that stops maintd in the middle of a commit."""

import contextlib
import re
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class Gate(socketserver.ThreadingTCPServer):
    """Relays to `uri`, and holds back the requests that match `pattern` until `opened` is set."""

    daemon_threads = True

    def __init__(self, uri: str, pattern: bytes):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.pattern = urlsplit(uri), re.compile(pattern)
        self.uri = f"{self.target.scheme}://127.0.0.1:{self.server_address[1]}"
        self.reached, self.opened = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.opened.set()
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection((self.server.target.hostname, self.server.target.port)) as upstream:
            threading.Thread(target=self._copy, args=(upstream, self.request, False), daemon=True).start()
            self._copy(self.request, upstream, True)

    def _copy(self, source: socket.socket, sink: socket.socket, gated: bool):
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                if gated and self.server.pattern.search(chunk):
                    self.server.reached.set()
                    self.server.opened.wait()
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)
