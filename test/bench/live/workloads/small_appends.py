"""A Java program appends one small file a minute to one partition, 300 times. Then the partition goes cold."""

import time

from live.clock import COLD_AFTER, QUIET_FOR
from live.play import Play
from live.workload import Workload

APPENDS = 300


def play(play: Play) -> None:
    table = play.table().create()

    with play.maintained():
        started = time.time()
        for minute in range(APPENDS):
            play.clock.sleep(minute, since=started)
            play.write(table.append)
        play.clock.sleep(COLD_AFTER + QUIET_FOR)  # cold-after counts from the newest file, which may be a merged one.
        play.maintainer.catch_up()

    rewritten, mean_files = play.figures.rewritten, play.figures.mean_files
    play.want("At most 6 times the ingest is rewritten", f"{rewritten:.2f}", rewritten <= 6)
    play.want("At most 15 files on average", f"{mean_files:.1f}", mean_files <= 15)
    files = table.live_files()
    play.want("One file once it is cold", files, files == 1)


WORKLOAD = Workload("small-appends", play, clock_speed=240, procedure_minutes=60)
