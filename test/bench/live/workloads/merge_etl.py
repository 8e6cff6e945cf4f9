"""An ETL inserts six files and then runs MERGE. It visits each of four tables three times."""

import time
from typing import NamedTuple

from default_rule.events import MERGE_ON_READ
from live.clock import QUIET_FOR
from live.play import Play
from live.workload import Workload

VISITS = 3
# Long enough for a table to be compacted between two visits.
MINUTES_BETWEEN_VISITS = QUIET_FOR + 5


class Visit(NamedTuple):
    inserted: float
    end: float


def play(play: Play) -> None:
    modes = [{}, MERGE_ON_READ[play.format]] * 2
    tables = [play.table(f"t{number}").create(mode) for number, mode in enumerate(modes)]
    visits = {table: [] for table in tables}

    with play.maintained():
        for table in tables * VISITS:
            if visits[table]:
                play.clock.sleep(MINUTES_BETWEEN_VISITS, since=visits[table][-1].end)
            table.insert(files=6)
            inserted = time.time()
            play.write(table.merge)
            visits[table].append(Visit(inserted, time.time()))
        play.maintainer.catch_up()

    play.want_no_writer_failure("No MERGE fails")
    # A MERGE survives such a compaction only if that commits before the MERGE has chosen its files.
    risky = sum(
        visit.inserted < commit.time < visit.end
        for table in tables
        for commit in table.compactions()
        for visit in visits[table]
    )
    play.want("No compaction from an insert to its MERGE", risky, risky == 0)
    compacted = sum(table.history()[-1].is_compaction for table in tables)
    play.want("Each table is compacted afterwards", f"{compacted} of {len(tables)}", compacted == len(tables))


WORKLOAD = Workload("merge-etl", play)
