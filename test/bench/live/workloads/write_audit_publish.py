"""Main has six small files. A job writes to a branch, audits it for 20 minutes, and fast-forwards main."""

from live.clock import QUIET_FOR
from live.play import Play
from live.workload import Workload

MINUTES_OF_AUDIT = QUIET_FOR + 5  # So that the wait for quiet is not what saves the publish.


def play(play: Play) -> None:
    table = play.table().create()
    table.insert(files=6)
    ids_on_main = table.next_id

    with play.maintained():
        table.write_to_branch(files=2)
        play.clock.sleep(MINUTES_OF_AUDIT)
        during_audit = len(table.compactions())
        if not play.write(table.publish):
            table.next_id = ids_on_main
        play.maintainer.catch_up()

    play.want_no_writer_failure("The publish succeeds")
    play.want("No compaction during the audit", during_audit, during_audit == 0)
    files = table.live_files()
    play.want("One file afterwards", files, files == 1)


# Paimon's fast-forward cannot fail, since it discards main's later commits, and its JDBC catalog has no branches.
WORKLOAD = Workload("write-audit-publish", play, formats=("iceberg",))
