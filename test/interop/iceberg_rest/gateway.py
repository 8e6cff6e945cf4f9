"""A gateway in front of a REST catalog of either format, and the mishaps that both must survive."""

import contextlib
import http.client
import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

Reply = tuple[int, bytes]
Forward = Callable[[], Reply]  # Hands the request to the catalog, at any time.
TIMED_OUT: Reply = (504, b"")
PATIENCE = 300
WHEN_APPLIED = ["at once", pytest.param("before the retry", marks=pytest.mark.full), "late"]


class Gateway(ThreadingHTTPServer):
    def __init__(self, target: str):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = target.removeprefix("http://")
        self.uri = f"http://127.0.0.1:{self.server_port}"
        self.faults: list[Callable[[Forward], Reply]] = []  # The next commits meet these, one each.
        self.amend: Callable[[dict], dict] | None = None  # Changes a table that is loaded with delegated access.
        self.edit: Callable[[dict], dict] | None = None  # Changes every reply that is no error.
        self.down = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def start_together(self) -> list[bytes]:
        """Holds the next commit until there is a second. Returns a list that gets the catalog's replies."""
        both, replies = threading.Barrier(2, timeout=PATIENCE), []

        def hold(forward: Forward) -> Reply:
            both.wait()
            status, body = forward()
            replies.append(body)
            return status, body

        self.faults = [hold, hold]
        return replies

    def time_out(self, applied: str) -> list[Forward]:
        """Answers 504 to the next commit, which is applied `at once`, `before the retry` or `late`.

        If it is `late`, the gateway goes down, and the list holds the commit for the test to apply.
        """
        delayed = []

        def first(forward: Forward) -> Reply:
            if applied == "at once":
                forward()
            else:
                delayed.append(forward)
            self.down = applied == "late"
            return TIMED_OUT

        def retry(forward: Forward) -> Reply:
            delayed.pop()()
            return forward()

        self.faults = [first, retry] if applied == "before the retry" else [first]
        return delayed


class _Handler(BaseHTTPRequestHandler):
    server: Gateway

    def log_message(self, *_):
        pass

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        method, path = self.command, self.path
        headers = {name: value for name, value in self.headers.items() if name.lower() != "accept-encoding"}

        def forward() -> Reply:
            with contextlib.closing(http.client.HTTPConnection(self.server.target, timeout=PATIENCE)) as connection:
                connection.request(method, path, body, headers)
                response = connection.getresponse()
                return response.status, response.read()

        if self.server.down:
            status, reply = 403, b""  # Unlike 503, it is not waited out.
        elif self.server.faults and (path.endswith("/commit") or b'"requirements"' in body):
            status, reply = self.server.faults.pop(0)(forward)
        else:
            status, reply = forward()
        if self.server.amend and self.headers.get("X-Iceberg-Access-Delegation") == "vended-credentials":
            reply = json.dumps(self.server.amend(json.loads(reply))).encode()
        if self.server.edit and status == 200:
            reply = json.dumps(self.server.edit(json.loads(reply))).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(reply)

    do_GET = do_HEAD = do_POST = do_DELETE = relay


def compact_through_a_timeout(table, gateway: Gateway, applied: str) -> None:
    """Leaves the table compacted, and checks that a second run finds nothing to do."""
    delayed = gateway.time_out(applied)
    if applied == "late":
        assert table.compact(expect=6)["error"]["code"] == "commit_unknown"
        gateway.down = False
        assert delayed.pop()()[0] == 200
    else:
        assert table.compact()["files_removed"] == 2
    assert not gateway.faults
    assert table.compact()["snapshot_ids"] == []
