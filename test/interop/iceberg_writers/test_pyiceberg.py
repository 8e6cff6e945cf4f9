"""Tables that PyIceberg wrote are maintained, and PyIceberg and Java go on with them."""

import datetime

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import BucketTransform, DayTransform
from pyiceberg.types import LongType, StringType

from harness.rows import arrow_rows
from iceberg_cleanup.helpers import Cleaned
from iceberg_writers import jobs

pytestmark = pytest.mark.full


def append(table, first):
    rows = [
        {"id": first + n, "at": datetime.datetime(2026, 1, 1 + n % 2), "n": n, "old": "x", "note": "new", "count": n}
        for n in range(6)
    ]
    table.append(pa.Table.from_pylist(rows, table.schema().as_arrow()))


@pytest.mark.parametrize("maintain", [jobs.by_commands, jobs.by_daemon])
@pytest.mark.parametrize("version", ["1", "2"])
def test_a_table_that_pyiceberg_changed_in_every_way(spark, maintd, version, maintain):
    t = Cleaned(None, spark, maintd, spark.iceberg_catalog(type="jdbc"))
    uri = t.catalog.settings["uri"].replace("sqlite:", "sqlite:///")
    catalog = SqlCatalog(t.catalog.name, uri=uri, warehouse=f"file://{t.catalog.warehouse}")
    columns = pa.schema({"id": pa.int64(), "at": pa.timestamp("us"), "n": pa.int32(), "old": pa.string()})
    table = catalog.create_table("db.t", columns, f"file://{t.location}", properties={"format-version": version})
    append(table, 0)
    with table.update_spec() as spec:
        spec.add_field("at", DayTransform()).add_field("id", BucketTransform(2), "shard")
    append(table, 10)
    with table.update_spec() as spec:
        spec.remove_field("shard")
    with table.update_schema() as schema:
        schema.delete_column("old").add_column("note", StringType()).update_column("n", LongType())
    with table.update_schema() as schema:
        schema.rename_column("n", "count")
    for first in range(20, 90, 10):
        append(table, first)
    table.delete("id IN (1, 12, 23)")
    table.delete("id >= 80")
    written = arrow_rows(table.scan().to_arrow())
    assert t.rows() == written
    assert len(written) == 45

    maintain(t)

    assert arrow_rows(table.refresh().scan().to_arrow()) == written
    append(table, 100)
    table.delete("id = 2")
    assert t.merge()["files_removed"] > 0
    t.sql("INSERT INTO {t} SELECT * FROM {t} WHERE id = 3")
    assert arrow_rows(table.refresh().scan().to_arrow()) == t.rows()
    assert len(t.rows()) == len(written) + 6
    assert maintd("check", t.name, "--deep")["damage"] == []
