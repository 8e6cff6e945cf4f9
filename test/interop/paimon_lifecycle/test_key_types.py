"""A time to live on partition keys of other types than text."""

from datetime import datetime

import pytest

from daemon.helpers import Daemon
from paimon.helpers import Table
from paimon_lifecycle.helpers import ago

TTL = {"partition.expiration-time": "7 d"}
DATE, TIMESTAMP = "DATE'%Y-%m-%d'", "TIMESTAMP'%Y-%m-%d %H:00:00'"


def formats(pattern: str, formatter: str | None = None) -> dict:
    return {"partition.timestamp-pattern": pattern} | (
        {"partition.timestamp-formatter": formatter} if formatter else {}
    )


def full(*case):
    return pytest.param(*case, marks=pytest.mark.full)


def fill(table: Table, type: str, literal: str, options: dict, times: list[datetime]) -> None:
    table.create(f"id INT, dt {type}, hr INT", "dt, hr", TTL | options)
    table.insert(", ".join(f"({id}, {at.strftime(literal)}, {at.hour})" for id, at in enumerate(times)))


@pytest.mark.parametrize(
    ("type", "literal", "options"),
    [
        ("DATE", DATE, {}),
        full("DATE", DATE, {"partition.legacy-name": "false"}),
        ("DATE", DATE, formats("$dt $hr", "yyyyMMdd H")),
        ("TIMESTAMP", TIMESTAMP, {}),
        full("DATE", DATE, formats("$dt $hr:00:00")),
        full("DATE", DATE, formats("$dt", "yyDDD")),  # which would read a count of days as a date
        full("TIMESTAMP", TIMESTAMP, {"partition.legacy-name": "false"}),
        full("TIMESTAMP_NTZ", TIMESTAMP, {}),
        full("TIMESTAMP_NTZ", TIMESTAMP, {"partition.legacy-name": "false"}),
        full("INT", "%Y%m%d", formats("$dt", "yyyyMMdd")),
        full("BIGINT", "%Y%m%d%H", formats("$dt", "yyyyMMddHH")),
        full("DECIMAL(8,0)", "%Y%m%d", formats("$dt", "yyyyMMdd")),
        full("CHAR(10)", "'%Y-%m-%d'", {}),
    ],
)
def test_old_partitions_go(spark, maintd, type, literal, options):
    table = Table.planned(spark, maintd)
    fill(table, type, literal, options, [ago(days=days) for days in (400, 9, 5, 0)])
    kept = table.rows("WHERE id >= 2")

    result = maintd("expire-partitions", table)
    assert (result["partitions_dropped"], result["skipped"]) == (2, [])
    assert table.rows() == kept
    table.expire()
    assert len(list(table.folder.rglob("data-*.parquet"))) == 2


def test_a_formatter_that_misreads_a_date_drops_nothing(spark, maintd):
    table = Table.planned(spark, maintd)
    fill(table, "DATE", DATE, formats("$dt $hr", "ddMMyyyy H"), [datetime(2112, 10, 12)])
    result = maintd("expire-partitions", table)
    assert (result["partitions_dropped"], [skip["code"] for skip in result["skipped"]]) == (0, ["not_a_time"])


@pytest.mark.full
def test_the_daemon_drops_old_dates(spark, maintd):
    table = Table.planned(spark, maintd)
    fill(table, "DATE", DATE, {}, [ago(days=9), ago(days=0)])
    maintd.config["rules"] = [{"tables": "*", "jobs": ["expire-partitions"]}]
    Daemon(maintd).until((table.folder / "snapshot/snapshot-2").exists, "dropping a partition")
    assert [id for id, _, _ in table.rows()] == [1]
