"""A table of 3,000 snapshots. The Java libraries write it once, and the tool cache keeps MinIO's folder."""

import shutil
import tempfile
from pathlib import Path

from pyarrow import fs

from default_rule.events import Events
from environment import say
from harness import tools
from harness.spark import Spark
from harness.stores import Bucket
from live.engines import Engines
from live.lake import Lake, bucket_folder, new_lake

SNAPSHOTS = 3000
ROWS_IN_A_COMMIT = 10
# Every fourth commit replaces the rows, so an expiry has data files to remove, and files do not pile up.
COMMITS_TO_AN_OVERWRITE = 4
RETENTION = {
    "paimon": {"snapshot.num-retained.min": SNAPSHOTS, "snapshot.time-retained": "1 ms"},
    "iceberg": {"history.expire.min-snapshots-to-keep": SNAPSHOTS, "history.expire.max-snapshot-age-ms": 1},
}
LAYOUT = 1  # Raise it when this file builds another table.


def commit(table: Events) -> None:
    if table.next_id // ROWS_IN_A_COMMIT % COMMITS_TO_AN_OVERWRITE == 0:
        table.overwrite(ROWS_IN_A_COMMIT)
    else:
        table.append(ROWS_IN_A_COMMIT)


def stored_bucket(format: str, engines: Engines) -> Path:
    def build(cached: Path) -> None:
        say(f"writing {SNAPSHOTS} {format} snapshots, which takes a few minutes, once")
        shutil.rmtree(cached, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="maintd-history-") as name:
            folder = Path(name)
            with new_lake(format, folder) as lake:
                write = _write_paimon if format == "paimon" else _write_iceberg
                write(Spark(engines.writers, folder), lake)
            shutil.copytree(bucket_folder(folder, lake.bucket.name), cached / lake.bucket.name)

    key = tools.digest(f"{LAYOUT} {SNAPSHOTS}", tools.classpath("spark"), tools.CONDA_PACKAGES["minio"])
    [bucket] = tools.ensure(f"bench/history-{format}", key, build).glob("lake-*")
    return bucket


def register(table: Events, bucket: Bucket) -> None:
    """Adds the table in a copy of the stored bucket to the catalog."""
    if table.format == "paimon":
        table.spark.sql(f"CALL {table.catalog}.sys.repair('{table.short_name}')")
    else:
        files = bucket.filesystem.get_file_info(fs.FileSelector(f"{bucket.name}/warehouse/db/t/metadata"))
        newest = max(file.path for file in files if file.path.endswith(".metadata.json"))
        table.spark.sql(f"CALL {table.catalog}.system.register_table('{table.short_name}', 's3://{newest}')")
    table.next_id = SNAPSHOTS * ROWS_IN_A_COMMIT
    table.first_id = table.next_id - COMMITS_TO_AN_OVERWRITE * ROWS_IN_A_COMMIT


def _write_paimon(spark: Spark, lake: Lake) -> None:
    """On local disk, where a commit is many times faster. Paimon's metadata has no absolute paths."""
    catalog = spark.paimon_catalog()
    table = Events(spark, catalog).create(RETENTION["paimon"])
    for _ in range(SNAPSHOTS):
        commit(table)
    target = lake.warehouse.removeprefix("s3://")
    fs.copy_files(catalog.warehouse, target, destination_filesystem=lake.bucket.filesystem)


def _write_iceberg(spark: Spark, lake: Lake) -> None:
    """In one transaction, which writes the ever longer metadata file only once."""
    lake.add_to(spark)
    table = Events(spark, lake.catalog).create(RETENTION["iceberg"])
    transaction = table.java.newTransaction()
    table.java = transaction.table()
    for _ in range(SNAPSHOTS):
        commit(table)
    transaction.commitTransaction()
