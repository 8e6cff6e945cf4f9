"""--partitions refuses a value that no partition can have, and takes the spelling of every folder."""

import urllib.parse
from pathlib import Path

import pytest

KEYS = {
    "hr INT": "7",
    "big BIGINT": "7",
    "flag BOOLEAN": "true",
    "price DECIMAL(5,2)": "1.5",
    "day DATE": "DATE'2026-10-31'",
    "at TIMESTAMP": "TIMESTAMP'2026-10-31 13:45:00'",
    "wall TIMESTAMP_NTZ": "TIMESTAMP_NTZ'2026-10-31 13:45:00'",
}
NAMES = [key.split()[0] for key in KEYS]
TRANSFORMS = ["bucket(4, big)", "truncate(10, hr)", "years(day)", "months(at)", "hours(wall)"]


@pytest.mark.parametrize(
    ("format", "keys", "options"),
    [
        ("paimon", NAMES, "'write-only' = 'true'"),
        ("paimon", NAMES, "'write-only' = 'true', 'partition.legacy-name' = 'false'"),
        ("iceberg", NAMES + TRANSFORMS, "'format-version' = '2'"),
    ],
    ids=["paimon", "paimon without legacy names", "iceberg"],
)
def test_values_must_suit_their_key(spark, maintd, format, keys, options):
    catalog = getattr(spark, f"{format}_catalog")()
    maintd.add_catalog(catalog)
    table = catalog.table("t")
    columns, partitioning = ", ".join(f"`{key.replace(' ', '` ')}" for key in KEYS), ", ".join(keys)
    spark.sql(
        f"CREATE TABLE {table} (id INT, {columns}) USING {format} PARTITIONED BY ({partitioning}) "
        f"TBLPROPERTIES ({options})"
    )
    for id in range(2):
        spark.sql(f"INSERT INTO {table} VALUES ({id}, {', '.join(KEYS.values())})")
    file = next(Path(catalog.location("t")).rglob("*.parquet"))
    folders = [urllib.parse.unquote(part) for part in file.relative_to(catalog.location("t")).parts if "=" in part]
    assert len(folders) == len(keys)

    planner = ("--planner", "binpack", "-o", "min-input-files=2")
    assert len(maintd("plan", table, *planner, "--partitions", ",".join(folders))["groups"]) == 1
    assert maintd("plan", table, *planner, "--partitions", "hr=8;hr=null")["groups"] == []
    for wrong in [f"{folder.split('=')[0]}=x" for folder in folders] + ["day=20261031", "hr=4294967296", "hr=1.5"]:
        for command in ("plan", "compact"):
            message = maintd(command, table, "--partitions", wrong, expect=2)["error"]["message"]
            assert wrong.split("=")[1] in message
