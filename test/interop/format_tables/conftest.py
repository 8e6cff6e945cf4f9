import json
import urllib.parse
import urllib.request
import uuid
from pathlib import Path

import pytest

from harness.process import free_port
from harness.spark import Catalog

TOKEN = "catalog-token"
FIGURES = ("recordCount", "fileCount", "fileSizeInBytes", "lastFileCreationTime")


class FormatTable:
    """One table of a served managed catalog. maintd has it as `name` over HTTP, and as `direct` in the database."""

    def __init__(self, maintd, database: dict, warehouse: str, storage: dict):
        self.catalog, self.object = f"rest_{uuid.uuid4().hex[:8]}", f"t_{uuid.uuid4().hex[:8]}"
        self.name, self.direct = f"{self.catalog}.db.{self.object}", f"own.db.{self.object}"
        address = f"127.0.0.1:{free_port()}"
        self.uri = f"http://{address}"
        own = {"format": "paimon", "type": "managed", "warehouse": warehouse, "listen": address, "token": TOKEN}
        maintd.config["catalogs"]["own"] = own | database | {"properties": storage | database["properties"]}
        server = maintd.start("serve", "--catalog-only")
        server.wait_until(lambda: "serving a catalog" in server.stderr, "serving")
        settings = {"format": "paimon", "type": "rest", "uri": self.uri, "warehouse": "own"}
        maintd.add_catalog(Catalog(self.catalog, "paimon", warehouse, settings), properties=storage | {"token": TOKEN})
        config = self._call("/v1/config?warehouse=own")
        self.databases = f"/v1/{(config['defaults'] | config['overrides'])['prefix']}/databases"
        if "db" not in self._call(self.databases)["databases"]:
            self._call(self.databases, {"name": "db", "options": {}})

    def _call(self, path: str, body: dict | None = None) -> dict:
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.uri + path, body and json.dumps(body).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return json.loads(reply.read() or "{}")

    def call(self, path: str = "", body: dict | None = None) -> dict:
        return self._call(f"{self.databases}/db/tables/{self.object}{path}", body)

    def attach(self, spark, options: dict | None = None) -> None:
        rest = {"metastore": "rest", "uri": self.uri, "warehouse": "own", "token.provider": "bear", "token": TOKEN}
        spark.set(f"spark.sql.catalog.{self.catalog}", "org.apache.paimon.spark.SparkCatalog")
        for key, value in (rest | {"cache-enabled": "false"} | (options or {})).items():
            spark.set(f"spark.sql.catalog.{self.catalog}.{key}", value)

    def create(self, keys=("dt",), options: dict | None = None, key_type: str = "STRING") -> None:
        types = {"v": "STRING"} | dict.fromkeys(keys, key_type)
        fields = [{"id": id, "name": name, "type": type} for id, (name, type) in enumerate(types.items())]
        defaults = {"type": "format-table", "file.format": "parquet", "metastore.partitioned-table": "true"}
        schema = {"fields": fields, "partitionKeys": keys, "primaryKeys": [], "options": defaults | (options or {})}
        identifier = {"database": "db", "object": self.object}
        self._call(f"{self.databases}/db/tables", {"identifier": identifier, "schema": schema})

    @property
    def folder(self) -> Path:
        return Path(self.call()["path"].removeprefix("file:"))

    def put(self, files: dict[str, int]) -> None:
        folder = self.folder
        for name, size in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(b"x" * size)

    def register(self, *values: str, **more) -> None:
        self.call("/partitions", {"partitionSpecs": [{"dt": value} for value in values], **more})

    def figures(self) -> dict[str, tuple]:
        """The catalog's rows, files, bytes and time, by the value of dt."""
        found, query = {}, ""
        while True:
            page = self.call(f"/partitions{query}")
            found |= {p["spec"]["dt"]: tuple(p[name] for name in FIGURES) for p in page["partitions"]}
            if not page.get("nextPageToken"):
                return found
            query = "?" + urllib.parse.urlencode({"pageToken": page["nextPageToken"]})


@pytest.fixture(params=["sqlite", "postgres"])
def database(request) -> dict:
    if request.param == "sqlite":
        return {"uri": "sqlite:catalog.db", "properties": {}}
    server = request.getfixturevalue("postgres")
    return {"uri": server.uri, "properties": server.login}


@pytest.fixture
def t(maintd, database, tmp_path) -> FormatTable:
    return FormatTable(maintd, database, str(tmp_path / "warehouse"), {})


@pytest.fixture
def on_s3(maintd, bucket) -> FormatTable:
    return FormatTable(maintd, {"uri": "sqlite:catalog.db", "properties": {}}, f"{bucket.url}/w", bucket.properties)
