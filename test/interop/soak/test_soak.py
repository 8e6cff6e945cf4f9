"""Java writers, two daemons with every job on, and random kills. `make soak` runs it for long."""

import collections
import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from daemon.helpers import PATIENT
from harness.maintd import Maintd
from harness.process import free_port
from harness.spark import Catalog

JOBS = ["compact", "compact-manifests", "analyze", "expire", "orphans", "expire-partitions", "tags", "check", "repair"]
LIVE_DAYS, EXPIRED_DAY = ["2100-01-01", "2100-01-02"], "2000-01-01"
KEYS = 50
PAUSE = 0.4


class Writer:
    """A table, and the rows that its writer believes it to have."""

    def __init__(self, spark, catalog, name, options, keyed=False, partitioned=False):
        self.spark, self.name, self.keyed, self.partitioned = spark, catalog.table(name), keyed, partitioned
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in (PATIENT[catalog.format] | options).items())
        layout = "PARTITIONED BY (dt)" if partitioned else ""
        columns = "(id INT, n INT, dt STRING)"
        spark.sql(f"CREATE TABLE {self.name} {columns} USING {catalog.format} {layout} TBLPROPERTIES ({pairs})")
        self.java = getattr(spark, f"{catalog.format}_table")(self.name)
        self.commit = getattr(spark.load(Path(__file__).with_name("Writers.java")), catalog.format)
        self.model, self.commits, self.random = {}, 0, random.Random(name)

    def write(self):
        id = self.random.randrange(KEYS) if self.keyed else self.commits
        day = EXPIRED_DAY if self.partitioned and self.commits % 100 == 1 else self.random.choice(LIVE_DAYS)
        deletes = self.keyed and self.random.random() < 0.2
        self.commit(self.java, id, self.commits, day, self.keyed, deletes)
        self.model.pop(id, None)
        if not deletes and day != EXPIRED_DAY:
            self.model[id] = (id, self.commits, day)
        self.commits += 1

    def check(self):
        rows = self.spark.rows(f"SELECT * FROM {self.name} WHERE dt <> '{EXPIRED_DAY}'")
        assert rows == sorted(self.model.values()), self.name


class Dropper:
    """Puts files into a format table's folder, and leaves their partitions to repair."""

    def __init__(self, spark, catalog):
        self.spark, self.name, self.commits = spark, catalog.table("dropped"), 0
        managed = "TBLPROPERTIES ('metastore.partitioned-table' = 'true')"
        spark.sql(f"CREATE TABLE {self.name} (id INT, part INT) USING parquet PARTITIONED BY (part) {managed}")
        [self.folder] = Path(catalog.warehouse).glob("db.db/dropped-*")

    def write(self):
        draft = self.folder / f"part={self.commits // 50}" / f".{self.commits}"
        draft.parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"id": pa.array([self.commits], pa.int32())}), draft)
        draft.rename(draft.with_name(f"{self.commits}.parquet"))
        self.commits += 1

    def check(self):
        assert self.spark.rows(f"SELECT id FROM {self.name}") == [(id,) for id in range(self.commits)]


def managed_catalog(spark, maintd, folder) -> Catalog:
    address, warehouse = f"127.0.0.1:{free_port()}", str(folder / "managed")
    settings = {"format": "paimon", "type": "managed", "uri": f"sqlite:{folder}/catalog.db", "warehouse": warehouse}
    catalog = Catalog(f"own_{address[10:]}", "paimon", warehouse, settings)
    maintd.add_catalog(catalog, listen=address, token="token")
    server = maintd.start("serve", "--catalog-only")
    server.wait_until(lambda: "serving a catalog" in server.stderr, "serving")
    options = {"metastore": "rest", "uri": f"http://{address}", "warehouse": catalog.name, "cache-enabled": "false"}
    spark.set(f"spark.sql.catalog.{catalog.name}", "org.apache.paimon.spark.SparkCatalog")
    for key, value in (options | {"token.provider": "bear", "token": "token"}).items():
        spark.set(f"spark.sql.catalog.{catalog.name}.{key}", value)
    spark.sql(f"CREATE NAMESPACE {catalog.name}.db")
    return catalog


def rule(seconds: float) -> dict:
    history = f"{max(3, seconds // 20):.0f}s"
    intervals = {f"{job}-interval": f"{max(3, seconds // 60):.0f}s" for job in JOBS[3:]}
    statistics = {"min-statistics-age": history, "max-statistics-age": history, "idle-retry": history}
    options = {
        "threshold": intervals | statistics | {"max-manifests": 8, "min-input-files": 10, "quiet-for": "0s"},
        "expire": {"older-than": history, "retain-last": 5, "trash-grace": history},
        "orphans": {"older-than": "2m", "force": True, "trash-grace": history},
        "tags": {"trash-grace": history},
    }
    return {"tables": "*", "jobs": JOBS, "options": options}


def all_jobs(maintd) -> list[dict]:
    jobs = []
    while page := maintd("jobs", "--limit", 1000, "--before", jobs[-1]["id"] if jobs else 0)["jobs"]:
        jobs += page
    return jobs


def test_the_rows_equal_the_writers_model(spark, maintd, tmp_path, request):
    seconds = 60 * request.config.getoption("--soak-minutes")
    paimon, own = spark.paimon_catalog(), managed_catalog(spark, maintd, tmp_path)
    hadoop, sql = spark.iceberg_catalog(), spark.iceberg_catalog(type="jdbc")
    keys = {"primary-key": "id", "bucket": 2}
    lifetimes = {"partition.expiration-time": "7 d", "tag.automatic-creation": "process-time"}
    lifetimes |= {"tag.creation-period-duration": "1 min", "tag.num-retained-max": 2}
    writers = [
        Writer(spark, paimon, "appended", lifetimes, partitioned=True),
        Writer(spark, paimon, "keyed", keys, keyed=True),
        Writer(spark, own, "served", keys, keyed=True),
        Writer(spark, hadoop, "lineage", {"format-version": 3}),
        Writer(spark, sql, "upserted", {"format-version": 2}, keyed=True),
    ]
    dropper, end = Dropper(spark, own), time.monotonic() + seconds

    def keep_writing(writer):
        while time.monotonic() < end:
            writer.write()
            if writer is not dropper and writer.commits % 300 == 0:
                writer.check()
            time.sleep(PAUSE)

    def keep_killing(daemon, seed) -> list[str]:
        lives, logs = random.Random(seed), []
        while time.monotonic() < end:
            process = daemon.start("serve")
            process.wait_until(lambda process=process: "msg=serving" in process.stderr, "starting")
            time.sleep(lives.uniform(0.5, 8))
            # Half of the kills wait for a job, or most would find the daemon idle.
            started, patience = process.stderr.count("job started"), time.monotonic() + lives.choice([0, 3])
            while process.stderr.count("job started") == started and time.monotonic() < patience:
                time.sleep(0.005)
            time.sleep(lives.uniform(0, 0.05))
            assert process.running, process.stderr
            process.kill()
            logs.append(process.stderr)
        return logs

    with contextlib.ExitStack() as stack:
        daemons = []
        for name in "ab":
            (tmp_path / name).mkdir()
            daemons.append(stack.enter_context(contextlib.closing(Maintd(tmp_path / name))))
            daemons[-1].config |= {"daemon": {"listen": "127.0.0.1:0", "interval": "1s"}, "rules": [rule(seconds)]}
            for catalog in (paimon, own, hadoop, sql):
                daemons[-1].add_catalog(catalog)
        with ThreadPoolExecutor(len(writers) + 3) as pool:
            writing = [pool.submit(keep_writing, writer) for writer in [*writers, dropper]]
            killing = [pool.submit(keep_killing, daemon, seed) for seed, daemon in enumerate(daemons)]
        logs = [log for future in killing for log in future.result()]
        for future in writing:
            future.result()

        daemons[0]("repair", dropper.name)
        for daemon in daemons:
            daemon("run")
        jobs = [job for daemon in daemons for job in all_jobs(daemon)]
        states = collections.Counter((job["job"], job["state"]) for job in jobs)
        failures = collections.Counter(job["error"]["message"] for job in jobs if job["state"] == "failed")
        print(f"\n{seconds:.0f} s, {sum(writer.commits for writer in writers)} commits, {len(logs)} kills")
        for name in JOBS:
            print(name, {state: count for (job, state), count in sorted(states.items()) if job == name})
        print(*(f"{count} failed: {message}" for message, count in failures.items()), sep="\n")

        for writer in [*writers, dropper]:
            writer.check()
        for writer in writers:
            daemons[0]("check", writer.name, "--deep")
    assert not [job for job in jobs if job["error"] and job["error"]["code"] == "damaged"]
    assert not [log for log in logs if "a defect in maintd" in log]
    assert {job for job, state in states if state in ("done", "nothing_to_do")} >= set(JOBS) - {"compact-manifests"}
    assert states["compact", "done"] and states["expire", "done"]
