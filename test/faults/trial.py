"""What must hold after a job has met a fault."""

import re
from collections import Counter
from dataclasses import dataclass, field

from faults import Injector
from jobs import Job
from judge import UNREADABLE, View
from rig import FormatTable, Outcome, Rig, State

KILLED = -9
TRASH = "/_maintd-trash/"
# A reader reaches a new file only through one of these.
ENTRANCE = re.compile(r"/(snapshot|tag|schema)/[^.]|\.metadata\.json$")
OUTPUTS = (".parquet", "-deletes.puffin")
OUTLASTED = ("throttled", "short outage")
COMMITS_ONCE = ("compact", "compact-manifests", "analyze", "expire-partitions", "check")


@dataclass
class Tally:
    """One row of the report."""

    calls: int = 0
    faults: Counter = field(default_factory=Counter)
    codes: Counter = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)


class Trial:
    """A job's starting state and its undisturbed run, by which the disturbed ones are judged."""

    def __init__(self, job: Job, rig: Rig):
        self.job, self.rig, self.tally = job, rig, Tally()
        rig.create(job.kind)
        self._written = rig.state()
        self.args = (*job.args, *job.prepare(rig))
        self.start = rig.state()
        self.before, self._old_damage = rig.view(self.start), rig.damage()
        self._views = {self.start.digest: self.before}
        self._recovered: set[int] = set()

        rig.reset(self.start)
        recorder = Injector(self.start.files)
        outcome = rig.run(*self.args, injector=recorder)
        assert outcome.code == 0, outcome
        self.calls, self.end = recorder.calls, rig.state()
        self.after = self._view(self.end)
        assert self.end != self.start, "the job had nothing to do"
        if not isinstance(rig, FormatTable):
            self._assert_rows_kept()

    def _assert_rows_kept(self) -> None:
        written = self._view(self._written)
        assert UNREADABLE not in written.values(), written
        head = self.after["main"]
        if self.job.ids:
            assert {int(id) for id in re.findall(r"(\d+)/\d+/", head)} == self.job.ids
        else:
            assert head == written["main"]
        assert self.after["side"] == written["side"] and any("kept" in name for name in self.after)
        for name, rows in self.after.items():
            if name.startswith("tag ") and name not in written:
                assert rows in self.before.values(), name
            elif name == "changelog":
                assert rows not in (self.before[name], UNREADABLE)
            elif name not in ("main", "statistics"):
                assert rows == (written | self.before).get(name, head), name

    def attempt(self, fault: str, where: object, outcome: Outcome, transient: bool = False) -> None:
        """Judges the state that a disturbed run has left, and records the verdict."""
        self.tally.faults[fault] += 1
        self.tally.codes[outcome.code] += 1
        try:
            self._judge(fault, outcome, transient)
        except AssertionError as failure:
            self.tally.failures.append(f"{fault} at {where}: {failure}\n    after {outcome}")

    def _judge(self, fault: str, outcome: Outcome, transient: bool) -> None:
        allowed = {KILLED} if fault.startswith("kill") else {0} if fault in OUTLASTED else {0, 1, 5, 6}
        assert outcome.code in allowed, "unexpected exit code"
        if fault.startswith("stall"):
            assert "limits.stall_timeout" in outcome.log, "the stall was not noticed"
        state = self.rig.state()
        view = self._view(state)
        self._assert_between(view)
        if outcome.code == 0:
            assert view == self.after, f"it reported success, but left {_changes(self.after, view)}"
        if outcome.code == 1 and self.args[0] in COMMITS_ONCE:
            assert view == self.before, f"it reported that nothing was committed, but {_changes(self.before, view)}"
            left = {key for key in state.files.keys() - self.start.files.keys() if key.endswith(OUTPUTS)}
            # A file whose removal failed is named instead.
            assert not (transient and left), f"it left its outputs {left}"
        if state.digest not in self._recovered:
            self._recover()
            self._recovered.add(state.digest)

    def _assert_between(self, view: View) -> None:
        for name in view.keys() | self.before.keys():
            # A partition is registered before its figures are set.
            if name in self.before or not name.startswith("partition "):
                assert view.get(name) in (self.before.get(name), self.after.get(name)), f"{name} is {view.get(name)}"
        if isinstance(self.rig, FormatTable):
            old, new = ({name for name in side if name.startswith("row ")} for side in (self.before, self.after))
            assert old <= view.keys() or new <= view.keys(), "old rows went before the new ones were there"

    def _recover(self) -> None:
        damage = self.rig.damage() - self._old_damage
        assert not damage, f"check found {damage}"
        self.rig.must(*(self.args if self.job.repeats_arguments else self.job.args))
        state = self.rig.state()
        view = self._view(state)
        assert view == self.after, f"the next run left {_changes(self.after, view)}"
        differing = (state.files.keys() ^ self.end.files.keys()) & (self.start.files | self._written.files).keys()
        differing = {key for key in differing if TRASH not in key}
        assert not differing, f"the next run did not finish with {differing}"

    def _view(self, state: State) -> View:
        """Java judges each state once. New files that no reader can reach do not make a new state."""
        new = state.files.keys() - self.start.files.keys() - self._written.files.keys()
        reachable = state.records != self.start.records or any(ENTRANCE.search(key) for key in new)
        if isinstance(self.rig, FormatTable):
            return self.rig.view(state)
        files = {key: file for key, file in state.files.items() if TRASH not in key and (reachable or key not in new)}
        digest = State(files, state.records).digest
        if digest not in self._views:
            self._views[digest] = self.rig.view(state)
        return self._views[digest]


def _changes(expected: View, found: View) -> str:
    names = sorted(name for name in expected | found if expected.get(name) != found.get(name))
    return "; ".join(f"{name} as {found.get(name)}, not {expected.get(name)}" for name in names)
