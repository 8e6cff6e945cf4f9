"""A relay in front of any TCP service, which can stall it or take it away for a while."""

import contextlib
import re
import socket
import socketserver
import threading
import time
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    """Passes everything on to `uri` until it is told of trouble."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, uri: str):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target = urlsplit(uri.removeprefix("jdbc:"))
        self.uri = uri.replace(f":{self.target.port}", f":{self.server_address[1]}")
        self.met = 0  # How often a request has matched.
        self._stalling = self._restarting = None
        self._back = 0.0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def stall(self, pattern: bytes | None) -> None:
        """From now on, requests that match are never passed on or answered."""
        self._stalling = pattern

    def restart_at(self, pattern: bytes) -> None:
        """From the first request that matches, all connections break for four seconds."""
        self._restarting = pattern

    def stalls(self, chunk: bytes) -> bool:
        matches = bool(self._stalling and re.search(self._stalling, chunk))
        self.met += matches
        return matches

    def is_down(self, chunk: bytes = b"") -> bool:
        if self._restarting and re.search(self._restarting, chunk):
            self._restarting, self._back = None, time.monotonic() + 4
            self.met += 1
        return time.monotonic() < self._back


class _Connection(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self):
        if self.server.is_down():
            return
        target = self.server.target
        with socket.create_connection((target.hostname, target.port)) as upstream, contextlib.suppress(OSError):
            threading.Thread(target=self._pass_replies, args=(upstream,), daemon=True).start()
            stalled = False
            while (chunk := self.request.recv(1 << 16)) and not self.server.is_down(chunk):
                stalled = stalled or self.server.stalls(chunk)
                if not stalled:
                    upstream.sendall(chunk)
            upstream.shutdown(socket.SHUT_RDWR)

    def _pass_replies(self, upstream: socket.socket):
        with contextlib.suppress(OSError):
            while chunk := upstream.recv(1 << 16):
                self.request.sendall(chunk)
            self.request.shutdown(socket.SHUT_RDWR)
