"""Local disk: the order of syncs, a kill at each, a folder that cannot be synced, and a disk that is really full."""

import os
import re
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from jobs import IN_FOLDERS
from rig import Outcome, finish
from storage import Disk
from trial import KILLED, Trial

STRACE = ("strace", "--follow-forks", "--quiet=all", "--decode-fds=path")
CHANGES = "fsync,linkat,renameat,renameat2,mkdirat,unlinkat"
COMMIT = re.compile(r"/snapshot/snapshot-\d+$|/v\d+\.metadata\.json$")
HINT = re.compile(r"/(LATEST|EARLIEST|version-hint\.text)$")
PAGE = 4096

# In a mount namespace of its own, runs a command on a copy of the folder $1 that has $2 bytes free.
ON_A_SMALL_DISK = """
root=$1 free=$2; shift 2
mv "$root" "$root.real" && mkdir "$root" && mount -t tmpfs tmpfs "$root" && cp -a "$root.real/." "$root" || exit 99
mount -o remount,size=$(($(df --output=used -B1 "$root" | tail -1) + free)) "$root" || exit 99
"$@"; code=$?
rm -r "$root.real" && cp -a "$root" "$root.real" && umount "$root" && mv -T "$root.real" "$root" || exit 99
exit $code
"""


def traced(trial: Trial) -> list[tuple[str, list[str]]]:
    """The successful calls that changed or synced the table, in the order that they returned, with their paths."""
    trial.rig.reset(trial.start)
    log = trial.rig.folder / "trace"
    outcome = trial.rig.run(*trial.args, under=(*STRACE, "--successful-only", f"--trace={CHANGES}", "-o", log))
    assert outcome.code == 0, outcome
    path = re.compile(rf'["<]({re.escape(trial.rig.storage.url)}[^">]*)')
    calls = (re.match(r"\d+ +(\w+)\((.*)", line) for line in log.read_text().splitlines())
    return [(call[1], paths) for call in calls if call and (paths := path.findall(call[2]))]


def assert_synced_in_order(calls: list[tuple[str, list[str]]]) -> None:
    synced, pending = set(), set()  # Files whose content is durable; names that are not.
    for name, paths in calls:
        source, target = paths[0], paths[-1]
        if name == "fsync":
            synced.add(source)
            pending = {path for path in pending if os.path.dirname(path) != source}
        elif name == "mkdirat":
            pending.add(source)
        elif source.endswith(".tmp"):
            if name != "unlinkat":
                assert source in synced, f"{target} got its name before its content was synced"
                assert not (COMMIT.search(target) or HINT.search(target)) or not pending, f"{target} before {pending}"
                pending.add(target)
        elif not source.endswith(".crc"):
            assert not any(map(COMMIT.search, pending)), f"{source} went before the commit was synced"
            if name != "unlinkat":
                pending.add(target)
    assert synced and not pending, f"it exited without syncing the names {pending}"


def kill_at_sync(trial: Trial, number: int) -> Outcome:
    """strace counts calls by thread, so it stops the process at each, and we count."""
    fifo = trial.rig.folder / f"trace-{number}"
    os.mkfifo(fifo)
    under = (*STRACE, "--trace=fsync,execve", "--inject=fsync:signal=STOP", "-o", fifo)
    with trial.rig.start(trial.args, under=under) as strace, open(fifo) as trace:
        pid, syncs = int(trace.readline().split()[0]), 0
        for line in trace:
            syncs += "fsync(" in line and trial.rig.storage.url in line
            if "stopped by SIGSTOP" in line:
                try:
                    os.kill(pid, signal.SIGKILL if syncs >= number else signal.SIGCONT)
                except ProcessLookupError:
                    break
        outcome = finish(strace)
    # If the kill takes a thread that strace is just handling, strace exits with an error of its own.
    if syncs >= number and "ptrace(PTRACE_LISTEN" in outcome.log:
        return replace(outcome, code=KILLED)
    return outcome


def on_disk(job, judge, folder: Path):
    return job.rig(folder, judge, Disk(folder / "disk"), job.format)


@pytest.mark.parametrize(
    "case",
    [
        job if job.args[0] in ("compact", "expire") and not job.note else pytest.param(job, marks=pytest.mark.full)
        for job in IN_FOLDERS
    ],
    ids=str,
)
def test_sync_order(case, judge, tmp_path):
    with on_disk(case, judge, tmp_path) as rig:
        assert_synced_in_order(traced(Trial(case, rig)))


@pytest.mark.full
@pytest.mark.parametrize("case", IN_FOLDERS, ids=str)
def test_disk(case, judge, side_by_side):
    def work(job, folder):
        with on_disk(job, judge, folder) as rig:
            trial = Trial(job, rig)
            syncs = [paths[0] for name, paths in traced(trial) if name == "fsync"]
            trial.tally.calls = len(syncs)
            for number in range(1, len(syncs) + 1):
                rig.reset(trial.start)
                outcome = kill_at_sync(trial, number)
                if outcome.code == KILLED or number == 1:  # Concurrent tasks may share the sync of a new folder.
                    trial.attempt("kill at a sync", f"{number}, {syncs[number - 1]}", outcome)

            folders = {os.path.dirname(f"{rig.storage.url}/{key}") for key in trial.start.files}
            for path in sorted(folders.intersection(syncs)):
                rig.reset(trial.start)
                under = (*STRACE, "--trace=fsync", "--inject=fsync:error=EIO", "-P", path, "-o", os.devnull)
                trial.attempt("failed sync", path, rig.run(*trial.args, under=under))

            for free in range(0, 100 * PAGE, PAGE):
                rig.reset(trial.start)
                under = ("unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, "sh", rig.storage.url)
                outcome = rig.run(*trial.args, under=(*under, free))
                trial.attempt("full disk", f"{free} free bytes", outcome, transient=True)
                if outcome.code == 0:
                    return trial.tally
                assert "no space left" in str(outcome), outcome
            raise AssertionError("no disk was large enough")

    side_by_side(work)
