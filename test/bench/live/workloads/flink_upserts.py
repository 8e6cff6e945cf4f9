"""A Flink job upserts into a table with a primary key, and commits once a minute. It writes each key four times."""

from live import streaming
from live.play import Play
from live.workload import Workload

VERSIONS = 4
KEYS = streaming.EVENTS // VERSIONS


def play(play: Play) -> None:
    if play.format == "paimon":
        table = play.table().create({"primary-key": "id", "bucket": 1})
    else:
        table = play.table().create({"write.upsert.enabled": "true"})
        play.spark.sql(f"ALTER TABLE {table.name} SET IDENTIFIER FIELDS id")
    table.next_id = KEYS
    table.updates = KEYS * (VERSIONS - 1)
    streaming.play(play, table, id=f"MOD(n, {KEYS})", version=f"n / {KEYS}")


WORKLOAD = Workload("flink-upserts", play)
