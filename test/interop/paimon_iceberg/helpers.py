"""A Paimon table that Java publishes to Iceberg readers."""

import json
import os
import time
from pathlib import Path

from pyiceberg.table import StaticTable

from harness.rows import arrow_rows
from paimon.helpers import Table

STORAGE = "metadata.iceberg.storage"
IN_TABLE = {STORAGE: "table-location"}
VECTORS = {
    "metadata.iceberg.format-version": "3",
    "deletion-vectors.enabled": "true",
    "deletion-vectors.bitmap64": "true",
}
KEYED = {"primary-key": "id", "bucket": "1"}


class Exported(Table):
    def create(self, columns: str, partitioned_by: str = "", options: dict | None = None) -> "Exported":
        options = IN_TABLE | (options or {})
        usual = "table-location" if options[STORAGE] == "table-location" else "catalog-location"
        in_table = options.get("metadata.iceberg.storage-location", usual) == "table-location"
        self.mirror = self.catalog.location("t") if in_table else f"{self.catalog.warehouse}/iceberg/db/t"
        super().create(columns, partitioned_by, options)
        return self

    @property
    def metadata_dir(self) -> Path:
        return Path(self.mirror.removeprefix("file:")) / "metadata"

    def head(self) -> int:
        return self.spark.paimon_table(str(self)).snapshotManager().latestSnapshotId()

    def hint(self) -> int:
        return int((self.metadata_dir / "version-hint.text").read_text())

    def versions(self) -> list[int]:
        return sorted(int(path.name.split(".")[0][1:]) for path in self.metadata_dir.glob("v*.metadata.json"))

    def metadata(self) -> dict:
        return json.loads((self.metadata_dir / f"v{self.hint()}.metadata.json").read_text())

    def iceberg(self):
        """Iceberg's own Java table."""
        configuration = self.spark.session.sessionState().newHadoopConf()
        return self.spark.jvm.org.apache.iceberg.hadoop.HadoopTables(configuration).load(self.mirror)

    def history(self) -> tuple[str, list[int]]:
        """The table's UUID and its snapshots, as Iceberg sees them."""
        iceberg = self.iceberg()
        return iceberg.uuid().toString(), [snapshot.snapshotId() for snapshot in iceberg.snapshots()]

    def iceberg_rows(self, columns: str = "*", clause: str = "", part: str = "", at: object = None) -> list[tuple]:
        """Reads through Iceberg's Java reader: the rows, `at` a snapshot or a tag, or a `part` such as `#files`."""
        reader = self.spark.session.read().format("iceberg")
        if at is not None:
            reader = reader.option("snapshot-id" if isinstance(at, int) else "tag", str(at))
        reader.load(self.mirror + part).createOrReplaceTempView("mirror")
        return self.spark.rows(f"SELECT {columns} FROM mirror {clause}")

    def row_ids(self) -> dict[int, int]:
        """Iceberg's row ids, by the column `id`."""
        found = self.spark.session.read().format("iceberg").load(self.mirror)
        columns = self.spark.gateway.new_array(self.spark.jvm.String, 2)
        columns[0], columns[1] = "id", "_row_id"
        return {row.get(0): row.get(1) for row in found.selectExpr(columns).collectAsList()}

    def python_rows(self) -> list[tuple]:
        version = self.metadata_dir / f"v{self.hint()}.metadata.json"
        return arrow_rows(StaticTable.from_metadata(str(version)).scan().to_arrow())

    def check_published(self, uuid: str) -> None:
        """Iceberg readers see every snapshot, and the rows of the last."""
        assert self.history() == (uuid, list(range(1, self.head() + 1)))
        assert self.iceberg_rows() == self.rows()

    def unused_manifests(self) -> set[str]:
        iceberg = self.iceberg()
        used = set()
        for snapshot in iceberg.snapshots():
            used.add(snapshot.manifestListLocation())
            used.update(manifest.path() for manifest in snapshot.allManifests(iceberg.io()))
        return {path.name for path in self.metadata_dir.glob("*.avro")} - {os.path.basename(path) for path in used}

    def age_head(self) -> None:
        """Dates the latest commit back, so that maintd does not wait for its writer to publish it."""
        path = self.folder / "snapshot" / f"snapshot-{self.head()}"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"timeMillis": int(time.time() - 60) * 1000}))
