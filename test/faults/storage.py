"""Places that hold tables. Each can hand over all its files, and be put back to an earlier state."""

import os
import shutil
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qsl, quote_plus, unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape
from zlib import crc32

from proxy import Reply, Request


@dataclass(frozen=True)
class File:
    data: bytes
    modified: float = field(default_factory=time.time, compare=False)
    metadata: dict[str, str] = field(default_factory=dict, compare=False)


Files = dict[str, File]


class Disk:
    service = None

    def __init__(self, root: Path):
        self.root, self.url = root, str(root)

    def properties(self, endpoint: str) -> dict[str, str]:
        return {}

    def load(self) -> Files:
        paths = (f"{folder}/{name}" for folder, _, names in os.walk(self.url) for name in names)
        return {path[len(self.url) + 1 :]: File(Path(path).read_bytes(), os.stat(path).st_mtime) for path in paths}

    def save(self, files: Files) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        for folder in {os.path.dirname(name) for name in files} | {""}:
            os.makedirs(f"{self.url}/{folder}", exist_ok=True)
        for name, file in files.items():
            (self.root / name).write_bytes(file.data)
            os.utime(f"{self.url}/{name}", (file.modified, file.modified))


def s3_error(status: int, code: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())


class MemoryS3:
    """The few calls of S3 that small files need. It is reset in no time, which lets a sweep try every call."""

    url = "s3://lake"

    def __init__(self):
        self._files: Files = {}

    def properties(self, endpoint: str) -> dict[str, str]:
        return {"s3.endpoint": endpoint, "s3.path-style-access": "true"}

    def load(self) -> Files:
        return dict(self._files)

    def save(self, files: Files) -> None:
        self._files = dict(files)

    def service(self, request: Request) -> Reply:
        path, _, query = request.target.partition("?")
        key = unquote(path).removeprefix("/lake").removeprefix("/")
        if request.method == "PUT":
            return self._put(key, request)
        if request.method == "DELETE":
            self._files.pop(key, None)
            return Reply(204)
        if request.method == "POST" and query.removesuffix("=") == "delete":
            return self._delete_all(request)
        if request.method not in ("GET", "HEAD"):
            return s3_error(501, "NotImplemented")
        return self._get(key, request) if key else self._list(dict(parse_qsl(query)))

    def _delete_all(self, request: Request) -> Reply:
        keys = [key.text or "" for key in ElementTree.fromstring(request.body).iterfind(".//{*}Key")]
        for key in keys:
            self._files.pop(key, None)
        deleted = "".join(f"<Deleted><Key>{escape(key)}</Key></Deleted>" for key in keys)
        return Reply(200, f"<DeleteResult>{deleted}</DeleteResult>".encode())

    def _put(self, key: str, request: Request) -> Reply:
        file = File(request.body, metadata={k: v for k, v in request.headers.items() if k.startswith("x-amz-meta-")})
        if source := request.headers.get("x-amz-copy-source"):
            if not (original := self._files.get(unquote(source).lstrip("/").removeprefix("lake/"))):
                return s3_error(404, "NoSuchKey")
            file = File(original.data, metadata=original.metadata)
        if "if-none-match" in request.headers and self._files.setdefault(key, file) is not file:
            return s3_error(412, "PreconditionFailed")
        self._files[key] = file
        return Reply(200, b"<CopyObjectResult></CopyObjectResult>" if source else b"")

    def _get(self, key: str, request: Request) -> Reply:
        if not (file := self._files.get(key)):
            return Reply(404) if request.method == "HEAD" else s3_error(404, "NoSuchKey")
        size, headers = len(file.data), {"last-modified": formatdate(file.modified, usegmt=True), **file.metadata}
        if request.method == "HEAD":
            return Reply(200, headers=headers | {"content-length": str(size)})
        if "range" not in request.headers:
            return Reply(200, file.data, headers)
        first, last = request.headers["range"].removeprefix("bytes=").split("-")
        start, end = int(first), min(int(last or size) + 1, size)
        if start >= size:
            return s3_error(416, "InvalidRange")
        return Reply(206, file.data[start:end], headers | {"content-range": f"bytes {start}-{end - 1}/{size}"})

    def _list(self, query: dict[str, str]) -> Reply:
        prefix, entries = query.get("prefix", ""), {}
        for key, file in sorted(self.load().items()):
            if not key.startswith(prefix):
                continue
            if "delimiter" in query and (slash := key.find("/", len(prefix))) >= 0:
                folder = quote_plus(key[: slash + 1])
                entries[folder] = f"<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>"
            else:
                modified = datetime.fromtimestamp(int(file.modified), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
                facts = f"<Key>{quote_plus(key)}</Key><Size>{len(file.data)}</Size><ETag>{crc32(file.data)}</ETag>"
                entries[key] = f"<Contents>{facts}<LastModified>{modified}</LastModified></Contents>"
        head = "<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>false</IsTruncated>"
        return Reply(200, f"{head}{''.join(entries.values())}</ListBucketResult>".encode())
