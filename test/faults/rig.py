"""One table with its storage and catalog, which can be reset, and the binary to run on it."""

import contextlib
import io
import json
import shutil
import sqlite3
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from faults import Injector
from harness.maintd import Maintd
from harness.process import free_port
from iceberg_rest.server import rest_server
from judge import Judge, View
from proxy import Proxy, Request, Service, forward_to
from storage import File, Files

TABLE = "lake.db.t"
TOKEN = "catalog-token"
PATIENCE = 300  # Seconds after which a command counts as hung.
CAPPED = ("prlimit", f"--data={1 << 30}")  # Go reserves far more address space than it uses, so --as would not do.


@dataclass(frozen=True)
class State:
    files: Files
    records: dict[str, list[tuple]]  # The rows of the catalog's database, by table.

    @property
    def digest(self) -> int:
        return hash((frozenset(self.files.items()), repr(self.records)))


@dataclass(frozen=True)
class Outcome:
    code: int
    result: dict
    log: str

    def __str__(self) -> str:
        return f"exit code {self.code}: {json.dumps(self.result.get('error', self.result))[:900]} {self.log[:1500]}"


class Rig(contextlib.ExitStack):
    """A table in a filesystem catalog."""

    def __init__(self, folder: Path, judge: Judge, storage, format: str):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.judge, self.storage, self.format = folder, judge, storage, format
        self.maintd = self.enter_context(contextlib.closing(Maintd(folder)))
        self.prefix = "w/db.db/t/" if format == "paimon" else "w/db/t/"
        self.database: Path | None = None
        self.catalog: Service | None = None

    @property
    def location(self) -> str:
        return f"{self.storage.url}/{self.prefix[:-1]}"

    def create(self, kind: str) -> None:
        files = self.judge.write(self.format, kind, self.location)
        self.storage.save({self.prefix + name: file for name, file in files.items()})

    def settings(self, catalog_endpoint: str) -> dict:
        return {"type": "filesystem", "warehouse": f"{self.storage.url}/w", "allow_unlocked_commits": True}

    def state(self) -> State:
        records = {}
        if self.database:
            with contextlib.closing(sqlite3.connect(self.database)) as db:
                names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
                records = {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in names}
        return State(self.storage.load(), records)

    def reset(self, state: State) -> None:
        self.storage.save(state.files)
        shutil.rmtree(self.folder / "state", ignore_errors=True)
        if self.database:
            with contextlib.closing(sqlite3.connect(self.database)) as db, db:
                for name, rows in state.records.items():
                    db.execute(f"DELETE FROM {name}")
                    for row in rows:
                        db.execute(f"INSERT INTO {name} VALUES ({','.join('?' * len(row))})", row)

    def own_files(self, state: State) -> Files:
        return {key.removeprefix(self.prefix): file for key, file in state.files.items() if key.startswith(self.prefix)}

    def view(self, state: State) -> View:
        return self.judge.read(self.format, self.own_files(state), self.location)

    @contextlib.contextmanager
    def start(
        self, args: Sequence[object], injector: Injector | None = None, under: Sequence[object] = ()
    ) -> Iterator[subprocess.Popen]:
        """Starts the command args[0] on the table, as an argument of the command `under`."""
        with contextlib.ExitStack() as stack:

            def endpoint(name: str, service: Service | None) -> str:
                if not service:
                    return ""
                return stack.enter_context(Proxy(injector.around(name, service) if injector else service)).endpoint

            settings = {"format": self.format} | self.settings(endpoint("catalog", self.catalog))
            properties = self.storage.properties(endpoint("store", self.storage.service))
            settings["properties"] = settings.get("properties", {}) | properties
            self.maintd.config["catalogs"] = {"lake": settings}
            fault = injector.fault if injector else None
            # Most faults last, so to wait for their end would only take time.
            self.maintd.config["limits"] = {"outage_timeout": "0s"} | (fault.limits if fault else {})
            env = self.maintd.env | ({} if fault and fault.retried else {"AWS_MAX_ATTEMPTS": "1"})
            command = [*under, self.maintd.binary, "--config", self.maintd.write_config(), "--json"]
            words = [str(word) for word in (*command, args[0], TABLE, *args[1:])]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "errors": "replace"}
            process = stack.enter_context(subprocess.Popen(words, env=env, cwd=self.folder, **pipes))
            stack.callback(process.kill)
            if injector:
                injector.kill = process.kill
            yield process

    def run(self, *args: object, injector: Injector | None = None, under: Sequence[object] = ()) -> Outcome:
        with self.start(args, injector, under) as process:
            return finish(process)

    def must(self, *args: object) -> dict:
        outcome = self.run(*args)
        assert outcome.code == 0, f"{args[0]}: {outcome}"
        return outcome.result

    def damage(self) -> set[str]:
        """What `check` finds."""
        outcome = self.run("check")
        assert outcome.code in (0, 7), f"check: {outcome}"
        return {f"{found['code']} {found['path']}" for found in outcome.result["damage"]}

    def ask(self, path: str, body: dict | None = None) -> dict:
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
        reply = self.served(
            Request("POST" if body else "GET", path, headers, json.dumps(body).encode() if body else b"")
        )
        assert reply.status == 200, reply
        return json.loads(reply.body or "{}")


def finish(process: subprocess.Popen) -> Outcome:
    stdout, stderr = process.communicate(timeout=PATIENCE)
    return Outcome(process.returncode, json.loads(stdout or "{}"), stderr)


class IcebergRest(Rig):
    """A table on local disk, in Java's REST catalog."""

    def create(self, kind: str) -> None:
        super().create(kind)
        files = self.storage.load()
        version = files.pop(f"{self.prefix}metadata/version-hint.text").data.decode()
        self.storage.save(files)
        self.catalog = self.served = forward_to(self.enter_context(rest_server(self.folder / "server")).uri)
        self.database = self.folder / "server" / "catalog.db"
        self.ask("/v1/namespaces", {"namespace": ["db"]})
        metadata = f"{self.location}/metadata/v{version}.metadata.json"
        self.ask("/v1/namespaces/db/register", {"name": "t", "metadata-location": metadata})

    def settings(self, catalog_endpoint: str) -> dict:
        return {"type": "rest", "uri": catalog_endpoint}

    def view(self, state: State) -> View:
        [(_, _, _, metadata, *_)] = state.records["iceberg_tables"]
        return self.judge.read(self.format, self.own_files(state), self.location, metadata)


class PaimonRest(Rig):
    """A table in the managed catalog, which a second process serves."""

    def create(self, kind: str) -> None:
        super().create(kind)
        self.serve()
        self.ask(f"{self.db}/register", {"identifier": {"database": "db", "object": "t"}, "path": self.location})

    def serve(self) -> None:
        self.database, address = self.folder / "catalog.db", f"127.0.0.1:{free_port()}"
        endpoint = self.enter_context(Proxy(self.storage.service)).endpoint if self.storage.service else ""
        own = {"format": "paimon", "listen": address, "token": TOKEN, "properties": self.storage.properties(endpoint)}
        self.maintd.config["catalogs"] = {"lake": PaimonManaged.settings(self, "") | own}
        server = self.enter_context(self.maintd.start("serve", "--catalog-only"))
        server.wait_until(lambda: "serving a catalog" in server.stderr, "serving")
        self.catalog = self.served = forward_to(address)
        config = self.ask("/v1/config?warehouse=lake")
        databases = f"/v1/{(config['defaults'] | config['overrides'])['prefix']}/databases"
        self.ask(databases, {"name": "db", "options": {}})
        self.db = f"{databases}/db"

    def settings(self, catalog_endpoint: str) -> dict:
        return {"type": "rest", "uri": catalog_endpoint, "warehouse": "lake", "properties": {"token": TOKEN}}


class PaimonManaged(PaimonRest):
    """The same, but the command uses the database itself, and so writes the snapshot's file."""

    def settings(self, catalog_endpoint: str) -> dict:
        return {"type": "managed", "uri": f"sqlite:{self.database}", "warehouse": f"{self.storage.url}/w"}

    def view(self, state: State) -> View:
        self.ask(f"{self.db}/tables/t/snapshot")  # Any request first writes the files that a crash left unwritten.
        return super().view(self.state())


class FormatTable(PaimonRest):
    """Has a partition that is in order, one without its folder, a folder without its partition, and staged files."""

    def create(self, kind: str) -> None:
        self.serve()
        fields = [{"id": 0, "name": "id", "type": "BIGINT"}, {"id": 1, "name": "dt", "type": "STRING"}]
        options = {"type": "format-table", "file.format": "parquet", "metastore.partitioned-table": "true"}
        schema = {"fields": fields, "partitionKeys": ["dt"], "primaryKeys": [], "options": options}
        self.ask(f"{self.db}/tables", {"identifier": {"database": "db", "object": "t"}, "schema": schema})
        self.prefix = self.ask(f"{self.db}/tables/t")["path"].removeprefix(f"{self.storage.url}/") + "/"
        own = {f"{self.prefix}dt=a/old.parquet": 1, f"{self.prefix}dt=gone/old.parquet": 2}
        self.storage.save({key: _parquet(id) for key, id in own.items()})
        self.must("repair")
        self.must("analyze")
        del own[f"{self.prefix}dt=gone/old.parquet"]
        own[f"{self.prefix}dt=unknown/old.parquet"] = 3
        staged = {"staged/dt=a/x.parquet": 4, "staged/dt=b/y.parquet": 5}
        self.storage.save({key: _parquet(id) for key, id in (own | staged).items()})

    def view(self, state: State) -> View:
        """How often PyArrow finds each row, and the catalog's figures."""
        rows = Counter(
            f"row {name.split('/')[0]} {id}"
            for name, file in self.own_files(state).items()
            if not name.startswith("_")
            for id in pq.ParquetFile(io.BytesIO(file.data)).read(use_threads=False)["id"].to_pylist()
        )
        figures = {
            f"partition {found['spec']['dt']}": str([found[key] for key in ("recordCount", "fileCount")])
            for found in self.ask(f"{self.db}/tables/t/partitions")["partitions"]
        }
        return {name: str(count) for name, count in rows.items()} | figures

    def damage(self) -> set[str]:
        return set()  # `check` is not for format tables.


def _parquet(id: int) -> File:
    buffer = io.BytesIO()
    pq.write_table(pa.table({"id": [id]}), buffer)
    return File(buffer.getvalue())
