"""Lets each fault befall each call of a job."""

import itertools
import random
import re

from faults import FAULTS, Call, Fault, Injector
from trial import Tally, Trial


def sweep(trial: Trial, sample: int, seed: int, only: str = "") -> Tally:
    trial.tally.calls = len(trial.calls)
    pairs = [(fault, call) for fault in FAULTS for call in _victims(fault, trial)]
    pairs = [(fault, call) for fault, call in pairs if re.search(only, f"{fault.name} at {call}")]
    if sample:
        pairs = _sample(pairs, sample, random.Random(f"{seed} {trial.job}"))
    for fault, call in pairs:
        # On a busy machine, the proxy itself can be slow enough to pass for a stall before the call has come.
        for _ in range(3 if "stall_timeout" in fault.limits else 1):
            trial.rig.reset(trial.start)
            injector = Injector(trial.start.files, fault, call)
            outcome = trial.rig.run(*trial.args, injector=injector)
            if injector.fired:
                break
        if injector.fired:
            trial.attempt(fault.name, call, outcome, fault.transient)
        else:
            trial.tally.failures.append(f"{fault.name}: the call {call} never came")
    return trial.tally


def _victims(fault: Fault, trial: Trial) -> list[Call]:
    calls = _with_work_at_stake(trial) if fault.needs_work_at_stake else trial.calls
    return fault.victims(trial.args[0], calls)


def _with_work_at_stake(trial: Trial) -> list[Call]:
    """The calls from the first write on. For a compaction also the read before it, of data or of the table's head."""
    first_write = next((i for i, call in enumerate(trial.calls) if call.writes), len(trial.calls))
    return trial.calls[first_write - (trial.args[0] == "compact") :]


def _sample(pairs: list[tuple[Fault, Call]], size: int, dice: random.Random) -> list[tuple[Fault, Call]]:
    """Takes the faults in turn, or failed reads would crowd out the rest."""
    ordered = sorted(pairs, key=lambda pair: (pair[1].kind, pair[1].occurrence))
    piles = [[pair for pair in ordered if pair[0] is fault] for fault in dice.sample(FAULTS, len(FAULTS))]
    rounds = itertools.zip_longest(*(dice.sample(pile, len(pile)) for pile in piles))
    return [pair for round in rounds for pair in round if pair][:size]
