"""What the workloads with a Flink job share."""

from default_rule.events import Events, sql_pairs
from live.clock import QUIET_FOR
from live.play import Play

MINUTES = 32
EVENTS_A_MINUTE = 1000
EVENTS = MINUTES * EVENTS_A_MINUTE


def statements(play: Play, table: Events, events: int, events_a_minute: int, id: str, version: str) -> list[str]:
    """They stream the events n = 0, 1, … into the table. `id` and `version` are expressions of n."""
    row = f"CAST({id} AS BIGINT), CAST({version} AS INT), SHA256(CAST(n AS STRING))"
    return statements_for_rows(play, table, events, events_a_minute, row)


def statements_for_rows(play: Play, table: Events, events: int, events_a_minute: int, row: str) -> list[str]:
    """The same for a table with any columns. `row` has an expression of n for each."""
    source = {
        "connector": "datagen",
        "rows-per-second": max(1, round(events_a_minute / play.clock.seconds(1))),
        "fields.n.kind": "sequence",
        "fields.n.start": 0,
        "fields.n.end": events - 1,
    }
    return [
        play.lake.flink_statement,
        f"CREATE TEMPORARY TABLE source (n BIGINT NOT NULL) WITH ({sql_pairs(source)})",
        f"INSERT INTO {table.name} SELECT {row} FROM source",
    ]


def play(play: Play, table: Events, id: str, version: str) -> None:
    job = statements(play, table, EVENTS, EVENTS_A_MINUTE, id, version)

    with play.maintained():
        play.write(lambda: play.flink.run(play.clock.setting(1), job))

    play.want_no_writer_failure("The job never fails")
    history = table.history()
    writes = [commit.time for commit in history if commit.is_write]
    compactions = [commit.time for commit in history if commit.is_compaction and commit.time < writes[-1]]
    play.want("At least 2 compactions while it runs", len(compactions), len(compactions) >= 2)
    delay = play.clock.minutes(compactions[0] - writes[0]) if compactions else float("inf")
    play.want(f"The first within {QUIET_FOR}m of its first commit", f"{delay:.0f}m", delay < QUIET_FOR)
