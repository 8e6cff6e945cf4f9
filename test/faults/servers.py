"""Buckets on real servers and emulators, reached without any code of maintd's."""

import base64
import hmac
import json
from email.utils import formatdate
from urllib.parse import parse_qsl, quote, urlsplit
from xml.etree import ElementTree

from pyarrow import fs

from harness import stores
from proxy import Request, forward_to
from storage import File, Files


class _Remote:
    service = None  # maintd goes straight to the server.

    def __init__(self, endpoint: str):
        self._endpoint, self._send = endpoint, forward_to(urlsplit(endpoint).netloc)

    def load(self) -> Files:
        return {key: File(self._get(key)) for key in self._keys()}

    def save(self, files: Files) -> None:
        present = self.load()
        for key in present.keys() - files.keys():
            self._delete(key)
        for key, file in files.items():
            if present.get(key) != file:
                self._put(key, file.data)

    def _call(self, method: str, target: str, body: bytes = b"", headers: dict[str, str] | None = None) -> bytes:
        reply = self._send(Request(method, target, headers or {}, body))
        assert reply.status < 300, reply
        return reply.body


class Minio(_Remote):
    def __init__(self, bucket: stores.Bucket):
        super().__init__(bucket.endpoint)
        self.url, self._bucket, self.service = bucket.url, bucket, self._send
        self._files = fs.SubTreeFileSystem(bucket.name, bucket.filesystem)
        self._keys = bucket.keys

    def properties(self, endpoint: str) -> dict[str, str]:
        return self._bucket.properties | {"s3.endpoint": endpoint}

    def _get(self, key: str) -> bytes:
        with self._files.open_input_stream(key, compression=None) as stream:
            return stream.read()

    def _put(self, key: str, data: bytes) -> None:
        with self._files.open_output_stream(key, compression=None) as stream:
            stream.write(data)

    def _delete(self, key: str) -> None:
        self._files.delete_file(key)


class Gcs(_Remote):
    url = "gs://lake"
    _OBJECTS = "/storage/v1/b/lake/o"

    def properties(self, endpoint: str) -> dict[str, str]:
        return {"gcs.service.host": self._endpoint, "gcs.no-auth": "true"}

    def _keys(self) -> list[str]:
        return [item["name"] for item in json.loads(self._call("GET", self._OBJECTS)).get("items", [])]

    def _get(self, key: str) -> bytes:
        return self._call("GET", f"{self._OBJECTS}/{quote(key, safe='')}?alt=media")

    def _put(self, key: str, data: bytes) -> None:
        self._call("POST", f"/upload{self._OBJECTS}?uploadType=media&name={quote(key, safe='')}", data)

    def _delete(self, key: str) -> None:
        self._call("DELETE", f"{self._OBJECTS}/{quote(key, safe='')}")


class Azure(_Remote):
    url = f"abfss://lake@{stores.AZURE_ACCOUNT}.dfs.core.windows.net"

    def __init__(self, endpoint: str):
        super().__init__(endpoint)
        self._signed("PUT", "", "restype=container")

    def properties(self, endpoint: str) -> dict[str, str]:
        return {"adls.endpoint": self._endpoint, "adls.account-key": stores.AZURE_KEY}

    def _signed(self, method: str, key: str, query: str = "", body: bytes = b"") -> bytes:
        path = f"/{stores.AZURE_ACCOUNT}/lake/{quote(key)}".removesuffix("/")
        headers = {"x-ms-blob-type": "BlockBlob", "x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-12-02"}
        lines = [method, "", "", str(len(body) or ""), *[""] * 8, *(f"{k}:{v}" for k, v in headers.items())]
        lines += [f"/{stores.AZURE_ACCOUNT}{path}", *(f"{k}:{v}" for k, v in sorted(parse_qsl(query)))]
        signature = hmac.digest(base64.b64decode(stores.AZURE_KEY), "\n".join(lines).encode(), "sha256")
        headers["authorization"] = f"SharedKey {stores.AZURE_ACCOUNT}:{base64.b64encode(signature).decode()}"
        return self._call(method, f"{path}?{query}", body, headers)

    def _keys(self) -> list[str]:
        listing = ElementTree.fromstring(self._signed("GET", "", "restype=container&comp=list"))
        return [name.text for name in listing.iterfind("Blobs/Blob/Name")]

    def _get(self, key: str) -> bytes:
        return self._signed("GET", key)

    def _put(self, key: str, data: bytes) -> None:
        self._signed("PUT", key, body=data)

    def _delete(self, key: str) -> None:
        self._signed("DELETE", key)
