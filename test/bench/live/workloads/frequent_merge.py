"""An ETL inserts six files and runs MERGE, rests for five minutes, and starts again. The table is never quiet."""

import time

from live.clock import QUIET_FOR
from live.play import Play
from live.workload import Workload

# maintd first watches the ETL for a few times quiet-for.
MINUTES = 6 * QUIET_FOR
MINUTES_OF_REST = 5


def play(play: Play) -> None:
    table = play.table().create()

    with play.maintained():
        end = time.time() + play.clock.seconds(MINUTES)
        while time.time() < end:
            table.insert(files=6)
            play.write(table.merge)
            last_merge = time.time()
            play.clock.sleep(MINUTES_OF_REST)

    play.want_no_writer_failure("No MERGE fails")
    in_gaps = sum(commit.time < last_merge for commit in table.compactions())
    play.want("At least 2 compactions between MERGEs", in_gaps, in_gaps >= 2)


WORKLOAD = Workload("frequent-merge", play)
