"""A TCP relay on loopback that counts one client's traffic with MinIO. It passes every byte on unchanged."""

import contextlib
import re
import socket
import threading
import time
from dataclasses import dataclass

# S3 clients wait for each reply, so a request always starts at the start of a read.
REQUEST_LINE = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) (/[^ ?]*)\S* HTTP/1\.1\r\n")
DATA_FILE = (b".parquet", b".orc", b".puffin")
CHUNK_BYTES = 1 << 18


@dataclass
class Request:
    time: float
    is_data_file: bool
    uploaded: int
    downloaded: int = 0  # With the reply's headers.


class Relay:
    def __init__(self, endpoint: str):
        host, port = endpoint.removeprefix("http://").split(":")
        self._upstream = (host, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.endpoint = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._requests: list[Request] = []
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        """Takes no new connection. The open ones end with MinIO."""
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def requests(self, start: float = 0, end: float = float("inf")) -> list[Request]:
        return [request for request in self._requests if start <= request.time <= end]

    def uploaded(self) -> int:
        return sum(request.uploaded for request in self.requests())

    def data_uploaded(self, start: float = 0) -> int:
        return sum(request.uploaded for request in self.requests(start) if request.is_data_file)

    def data_downloaded(self, start: float = 0) -> int:
        return sum(request.downloaded for request in self.requests(start) if request.is_data_file)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection(self._upstream) as server:
            for connection in (client, server):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            seen: list[Request] = []
            replies = threading.Thread(target=_pass_replies, args=(server, client, seen), daemon=True)
            replies.start()
            with contextlib.suppress(OSError):
                self._pass_requests(client, server, seen)
            server.shutdown(socket.SHUT_RDWR)
            replies.join()

    def _pass_requests(self, client: socket.socket, server: socket.socket, seen: list[Request]) -> None:
        while chunk := client.recv(CHUNK_BYTES):
            line = REQUEST_LINE.match(chunk)
            if line:
                chunk = _with_whole_head(chunk, client)
                uploaded = _body_bytes(chunk) if line[1] == b"PUT" else 0
                seen.append(Request(time.time(), line[2].endswith(DATA_FILE), uploaded))
                self._requests.append(seen[-1])
            server.sendall(chunk)


def _pass_replies(server: socket.socket, client: socket.socket, seen: list[Request]) -> None:
    with contextlib.suppress(OSError):
        while chunk := server.recv(CHUNK_BYTES):
            if seen:
                seen[-1].downloaded += len(chunk)
            client.sendall(chunk)
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)


def _with_whole_head(chunk: bytes, client: socket.socket) -> bytes:
    while b"\r\n\r\n" not in chunk:
        more = client.recv(CHUNK_BYTES)
        if not more:
            raise ConnectionError("the client left within a request's headers")
        chunk += more
    return chunk


def _body_bytes(request: bytes) -> int:
    head = request.partition(b"\r\n\r\n")[0].lower()
    for header in (b"x-amz-decoded-content-length", b"content-length"):  # The first leaves out signatures of chunks.
        length = re.search(rb"\r\n" + header + rb": *(\d+)", head)
        if length:
            return int(length[1])
    return 0
