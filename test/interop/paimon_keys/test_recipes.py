"""The four kinds of primary-key table that Paimon's Scenario Guide recommends, under one default rule.

The oracle is a twin whose writer compacts it.
"""

from typing import NamedTuple

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look
from paimon_keys.helpers import key_of

RECOMMENDED = {"changelog-producer": "lookup", "deletion-vectors.enabled": "true"}


class Recipe(NamedTuple):
    columns: str
    options: dict
    # The values of a row, from its id and the number of its commit, n.
    values: str
    shown: str = "*"


RECIPES = {
    "change data capture": Recipe(
        "amount DECIMAL(10, 2), changed TIMESTAMP",
        {**RECOMMENDED, "sequence.field": "changed"},
        "hash(id, n) / 100, timestamp_seconds(pmod(hash(n, id), 9))",
    ),
    "wide table": Recipe(
        "buyer STRING, ordered TIMESTAMP, parcel STRING, delivered TIMESTAMP",
        {
            **RECOMMENDED,
            "merge-engine": "partial-update",
            "fields.ordered.sequence-group": "buyer",
            "fields.delivered.sequence-group": "parcel",
        },
        "if(n % 2 = 0, md5(string(id + n)), NULL), if(n % 2 = 0, timestamp_seconds(pmod(hash(n, id), 9)), NULL), "
        "if(n % 2 = 1, md5(string(id - n)), NULL), if(n % 2 = 1, timestamp_seconds(pmod(hash(id, n), 9)), NULL)",
    ),
    "metrics": Recipe(
        "sales BIGINT, price DOUBLE, visitors BINARY",
        {
            **RECOMMENDED,
            "merge-engine": "aggregation",
            "fields.sales.aggregate-function": "sum",
            "fields.price.aggregate-function": "max",
            "fields.visitors.aggregate-function": "hll_sketch",
        },
        "hash(id, n), hash(n, id), hll_sketch_agg(id + n % 3) OVER (PARTITION BY id)",
        "id, dt, sales, price, hll_sketch_estimate(visitors)",
    ),
    "first record": Recipe(
        "device STRING", {"merge-engine": "first-row", "changelog-producer": "lookup"}, "md5(string(id + n))"
    ),
}


@pytest.mark.parametrize(
    "name", [name if name == "change data capture" else pytest.param(name, marks=pytest.mark.full) for name in RECIPES]
)
def test_the_daemon_replaces_the_compaction_job(table, twin, maintd, name):
    recipe = RECIPES[name]
    for each, write_only in (table, "true"), (twin, "false"):
        options = {"primary-key": "id,dt", "bucket": "-1", "write-only": write_only, **recipe.options}
        each.create(f"id BIGINT, dt STRING, {recipe.columns}", "dt", options)
    maintd.config["rules"] = [{"tables": str(table)}]
    daemon = Daemon(maintd)

    for n, ids in enumerate(["0, 2000", "1990, 2020", "0, 2100, 41", "1980, 2050, 3"]):
        for each in table, twin:
            rows = f"SELECT id, string(id % 2), {recipe.values} FROM (SELECT id, {n} AS n FROM range({ids}))"
            each.spark.sql(f"INSERT INTO {each} {rows}")
        look(daemon, str(table))

        ours, javas = (each.spark.rows(f"SELECT {recipe.shown} FROM {each}") for each in (table, twin))
        assert ours == javas and len(ours) >= 2000
        ours, javas = table.new_changes(), twin.new_changes()
        if name == "metrics":  # Equal sketches need not have equal bytes.
            ours, javas = ([change.split(" visitors=")[0] for change in changes] for changes in (ours, javas))
        assert ours == javas and key_of(ours[-1]) >= 1999

    assert {job["state"] for job in daemon.jobs()} == {"done"}
