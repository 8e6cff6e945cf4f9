"""A table has moved from ORC to Parquet, and still has six small ORC files, which maintd cannot read."""

from default_rule.events import FILE_FORMAT_KEY
from live.play import Play
from live.workload import Workload


def play(play: Play) -> None:
    table = play.table().create({FILE_FORMAT_KEY[play.format]: "orc"})
    table.insert(files=6)
    table.set_file_format("parquet")

    with play.maintained():
        play.maintainer.catch_up()
        told = play.maintainer.state(table)

    if told:
        state, why = told
        play.want("The state is `blocked`", state, state == "blocked")
        names_orc = "orc" in why.lower()
        play.want("Its reason names ORC", "it does" if names_orc else why, names_orc)
    play.note("Files afterwards", table.live_files())


WORKLOAD = Workload("due-but-skipped", play)
