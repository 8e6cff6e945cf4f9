"""An HTTP server on loopback that hands each call to a function, which may fail it in any way."""

import contextlib
import http.client
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: dict[str, str]  # Names are in lower case, here and in a reply.
    body: bytes


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut: bool = False  # The connection ends halfway through the body.
    stalls: bool = False  # The body stops halfway, and the connection stays open.


SILENCE = Reply(0, stalls=True)  # Not even a status comes.
Service = Callable[[Request], Reply | None]  # None hangs up.


def forward_to(endpoint: str) -> Service:
    def forward(request: Request) -> Reply:
        connection = http.client.HTTPConnection(endpoint.removeprefix("http://"), timeout=300)
        with contextlib.closing(connection):
            connection.request(request.method, request.target, request.body or None, request.headers)
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            for hop in ("transfer-encoding", "connection"):
                headers.pop(hop, None)
            return Reply(response.status, response.read(), headers)

    return forward


class Proxy:
    """Once closed, it has no call in flight, so a killed client cannot change the state afterwards."""

    def __init__(self, service: Service):
        self._service = service
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.endpoint = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._handlers: list[threading.Thread] = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for handler in self._handlers:
            handler.join()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self._handlers.append(threading.Thread(target=self._serve, args=(connection,), daemon=True))
                self._handlers[-1].start()

    def _serve(self, connection: socket.socket) -> None:
        # http.server would take several times as long for a call.
        with connection, connection.makefile("rb") as stream, contextlib.suppress(ConnectionError):
            while first := stream.readline().decode().split():
                headers = {}
                while line := stream.readline().decode().strip():
                    name, _, value = line.partition(":")
                    headers[name.lower()] = value.strip()
                length = int(headers.get("content-length", 0))
                request = Request(first[0], first[1], headers, stream.read(length))
                if len(request.body) < length or not (reply := self._service(request)):
                    return
                sent = {"content-length": len(reply.body)} | reply.headers
                head = f"HTTP/1.1 {reply.status} -\r\n" + "".join(f"{k}: {v}\r\n" for k, v in sent.items()) + "\r\n"
                is_whole = not (reply.cut or reply.stalls)
                if reply is not SILENCE:
                    connection.sendall(head.encode() + (reply.body if is_whole else reply.body[: len(reply.body) // 2]))
                if reply.stalls:
                    stream.read()  # Until the client gives up.
                if not is_whole:
                    return
