"""A table keeps 3,000 snapshots. A writer adds 15, so that 15 expire. At the next expiry there is nothing to do."""

import time

from default_rule.events import Events
from live import long_history, procedures
from live.clock import EXPIRE_INTERVAL
from live.maintainers import MaintdServe, Run
from live.play import Play
from live.workload import Workload

EXPIRING = 15
# A snapshot has five files, and moving one to the trash takes three requests. Reading 3,000 takes far more.
REQUESTS_FOR_A_SNAPSHOT = 40
REQUESTS_FOR_NOTHING = 10
PATIENCE_SECONDS = 1800


def play(play: Play) -> None:
    table = play.table()
    long_history.register(table, play.bucket)

    # Spark keeps nothing from one call to the next, so only maintd has a first time.
    is_maintd = isinstance(play.maintainer, MaintdServe)
    if is_maintd:
        _write(play, table)

    with play.maintained():
        if is_maintd:
            play.note("Requests of the first expiry, with no state", f"{_expire(play, table, since=0):,}")
        else:
            play.maintainer.close()  # A call outlasts the scaled period, so `_next_expiry` makes each one.
        play.count_from_now()
        started = time.time()
        _write(play, table)
        for_some = _expire(play, table, since=started)
        for_none = _next_expiry(play)

    limit = EXPIRING * REQUESTS_FOR_A_SNAPSHOT
    play.want(f"At most {limit} requests to expire {EXPIRING}", f"{for_some:,}", for_some <= limit)
    play.want(f"Under {REQUESTS_FOR_NOTHING} with nothing to expire", f"{for_none:,}", for_none < REQUESTS_FOR_NOTHING)


def _write(play: Play, table: Events) -> None:
    for _ in range(EXPIRING - 1):
        play.write(lambda: long_history.commit(table))
    # This leaves one file. A last merge of the cold table would add a snapshot.
    play.write(lambda: table.overwrite(long_history.ROWS_IN_A_COMMIT))


def _expire(play: Play, table: Events, since: float) -> int:
    """Waits until the extra snapshots are gone, and returns the requests of all expiries since a time."""
    for _ in range(3):  # An expiry that was under way may have seen only some of them.
        _next_expiry(play)
        snapshots = table.snapshot_count()
        if snapshots == long_history.SNAPSHOTS:
            return sum(_requests(play, run) for run in play.maintainer.runs("expire") if run.finished > since)
    raise AssertionError(f"{snapshots} snapshots are left after three expiries, wanted {long_history.SNAPSHOTS}")


def _next_expiry(play: Play) -> int:
    """Waits for the end of an expiry, and returns its requests."""
    before = len(play.maintainer.runs("expire"))
    if not isinstance(play.maintainer, MaintdServe):
        play.maintainer.catch_up()
    give_up = time.time() + play.clock.seconds(EXPIRE_INTERVAL) + PATIENCE_SECONDS
    while len(play.maintainer.runs("expire")) == before:
        if time.time() > give_up:
            raise TimeoutError(f"no expiry ended within {PATIENCE_SECONDS} s")
        time.sleep(0.2)
    return _requests(play, play.maintainer.runs("expire")[-1])


def _requests(play: Play, run: Run) -> int:
    return len(play.maintenance_traffic.requests(run.started, run.finished))


WORKLOAD = Workload(
    "expiry",
    play,
    jobs=("compact", "compact-manifests", "expire"),
    procedure=procedures.expire,
    stored_bucket=long_history.stored_bucket,
)
