"""A damaged file gives an error that names it, or a correct result, within a cap on memory."""

import json
import random
import re
from dataclasses import dataclass

import pytest

import damage
from faults import RANDOM, Injector
from harness import avro
from jobs import COMPACT, DELETES_ONLY, EXPIRE, ORPHANS
from judge import UNREADABLE
from rig import CAPPED, Rig, State
from storage import File, Files, MemoryS3
from trial import Tally

DEEP_CHECK = ("check", "--deep")
ROUNDS = 2  # Of the damage that is placed at random.


@dataclass(frozen=True)
class Case:
    format: str
    kind: str
    args: tuple
    unsized: bool = False  # As older Paimon writers leave their snapshots, without the sizes of the lists.

    def __str__(self) -> str:
        return f"{self.format}-{self.kind}-{self.args[0]}" + ("-unsized" if self.unsized else "")


CASES = [
    *(
        Case(format, "vectors", args)
        for format in ("paimon", "iceberg")
        for args in (COMPACT, DEEP_CHECK, EXPIRE, ORPHANS)
    ),
    Case("paimon", "keyed", COMPACT),
    Case("iceberg", "deletes", COMPACT),
    Case("iceberg", "upserts", DELETES_ONLY),
    Case("iceberg", "upserts-vectors", DELETES_ONLY),
]
UNSIZED = [Case("paimon", "vectors", args, unsized=True) for args in (COMPACT, DEEP_CHECK, EXPIRE, ORPHANS)]


def targets(rig: Rig, case: Case, start: State, dice: random.Random) -> list[str]:
    """One of each kind of file that the command reads."""
    recorder = Injector(start.files)
    assert rig.run(*case.args, injector=recorder).code == 0
    read = {call.path for call in recorder.calls if call.method == "GET"} & start.files.keys()
    kinds = {}
    for key in sorted(read, key=lambda key: start.files[key].modified):
        kind = re.sub(r"\d+", "", RANDOM.sub("", key.rsplit("/", 1)[1]))
        kinds.setdefault((kind, b"file_path" in start.files[key].data), []).append(key)  # Deletes are apart from data.
    return [dice.choice(keys) for keys in kinds.values()]


def judge_run(rig: Rig, case: Case, start: State, key: str, how, data: bytes, before: dict, tally: Tally) -> None:
    damaged = State(start.files | {key: File(data)}, {})
    rig.reset(damaged)
    outcome = rig.run(*case.args, under=CAPPED)
    tally.faults[how.__name__] += 1
    tally.codes[outcome.code] += 1
    state = rig.state()

    def noticeable() -> bool:
        """These formats have few checksums, so a changed byte can make another table that is just as valid."""
        return how not in (damage.flipped, damage.huge_number) or UNREADABLE in rig.view(damaged).values()

    problem = None
    if outcome.code not in (0, 1, 4, 5, 7):
        problem = "it crashed"
    elif outcome.code and key.rsplit("/", 1)[1] not in str(outcome.result) and noticeable():
        # A changed name points to another file, which is then the one that is missing.
        if how is not damage.flipped or not re.search(r"s3:/|\.avro|\.parquet", str(outcome.result)):
            problem = "the error does not name the file"
    elif state != damaged:
        mended = {key: start.files[key]} if state.files.get(key) == File(data) else {}
        view = rig.view(State(state.files | mended, {}))
        wrong = [name for name in view if name != "statistics" and view[name] != before.get(name, before["main"])]
        # A changed byte in Iceberg's metadata is carried into the next version, where mending does not reach.
        if wrong and key.endswith(".metadata.json"):
            carried = rig.view(damaged)
            wrong = [name for name in wrong if view[name] != carried.get(name)]
        if wrong and noticeable():
            problem = f"with the file mended, {wrong} do not read as before"
    if problem:
        tally.failures.append(f"{how.__name__} {key}: {problem}\n    {outcome}")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_damage(case, judge, side_by_side, pytestconfig):
    def work(case, folder):
        dice, tally = random.Random(f"{pytestconfig.option.seed} {case}"), Tally()
        with Rig(folder, judge, MemoryS3(), case.format) as rig:
            rig.create(case.kind)
            rig.must("analyze")
            start = rig.state()
            before, keys = rig.view(start), targets(rig, case, start, dice)
            tally.calls = len(keys)
            pairs = [(key, how) for key in keys for how in damage.AIMED + damage.AT_RANDOM * ROUNDS]
            for key, how in dice.sample(pairs, len(pairs)):
                data = how(start.files[key].data, dice)
                if data is not None and tally.faults.total() < (pytestconfig.option.sample or len(pairs)):
                    judge_run(rig, case, start, key, how, data, before, tally)
        return tally

    side_by_side(work)


def without_list_sizes(files: Files) -> Files:
    def edited(file: File) -> File:
        snapshot = {key: value for key, value in json.loads(file.data).items() if not key.endswith("ListSize")}
        return File(json.dumps(snapshot).encode(), file.modified)

    return {key: edited(file) if re.search(r"/(snapshot|tag)-[^/]+$", key) else file for key, file in files.items()}


@pytest.mark.parametrize("case", CASES + UNSIZED, ids=str)
def test_cuts(case, judge, side_by_side, pytestconfig):
    """Every Avro file of the table, cut at each place where a block could end. Such a file still decodes."""

    def work(case, folder):
        dice, tally = random.Random(f"{pytestconfig.option.seed} {case}"), Tally()
        with Rig(folder, judge, MemoryS3(), case.format) as rig:
            rig.create(case.kind)
            if case.unsized:
                rig.storage.save(without_list_sizes(rig.storage.load()))
            start = rig.state()
            before = rig.view(start)
            files = {key: file.data for key, file in sorted(start.files.items()) if file.data.startswith(avro.MAGIC)}
            tally.calls = len(files)
            cuts = [(key, cut) for key, data in files.items() for cut in avro.cuts(data)]
            for key, cut in dice.sample(cuts, min(pytestconfig.option.sample or len(cuts), len(cuts))):
                judge_run(rig, case, start, key, avro.cut, cut, before, tally)
        return tally

    side_by_side(work)
