"""A Flink job appends a file at each checkpoint, once a minute."""

from live import streaming
from live.play import Play
from live.workload import Workload


def play(play: Play) -> None:
    table = play.table().create()
    table.next_id = streaming.EVENTS
    streaming.play(play, table, id="n", version="0")


WORKLOAD = Workload("flink-appends", play)
