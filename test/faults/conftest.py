"""The judge, a pool that runs the selected cases side by side, and the report."""

import contextlib
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from judge import Judge

TALLIES = pytest.StashKey[dict]()
WORKERS = 3 * (os.cpu_count() or 1)  # A case spends much of its time in back-off.


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, default=3, help="faults to try for each case; 0 tries all")
    parser.addoption("--only", default="", help="a pattern for 'FAULT at CALL', as a failure prints it")
    parser.addoption("--seed", type=int, default=1, help="chooses the sample, and the damage")


@pytest.fixture(scope="session")
def judge(tmp_path_factory):
    with contextlib.closing(Judge(tmp_path_factory.mktemp("judge"))) as java:
        yield java


@pytest.fixture(scope="session")
def _started():
    pool = ThreadPoolExecutor(WORKERS)
    yield pool, {}
    pool.shutdown(cancel_futures=True)


@pytest.fixture
def side_by_side(request, judge, _started, tmp_path_factory):
    """Calls `work(case, folder)` for all selected cases of this test at once, and checks this case's tally."""
    pool, futures = _started

    def run(work):
        for item in request.session.items:
            if item.originalname == request.node.originalname and item.nodeid not in futures:
                futures[item.nodeid] = pool.submit(work, item.callspec.params["case"], tmp_path_factory.mktemp("case"))
        tally = futures[request.node.nodeid].result()
        request.config.stash.setdefault(TALLIES, {})[request.node.name] = tally
        assert tally.faults, "no fault was tried"
        if tally.failures:
            pytest.fail(f"{len(tally.failures)} failures:\n" + "\n".join(tally.failures[:12]), pytrace=False)

    return run


def pytest_terminal_summary(terminalreporter, config):
    faults = Counter()
    for name, tally in config.stash.get(TALLIES, {}).items():
        codes = ", ".join(f"{'killed' if code < 0 else code}: {count}" for code, count in sorted(tally.codes.items()))
        terminalreporter.line(f"{name}: {tally.calls} steps, {tally.faults.total()} runs, exit codes {codes}")
        faults += tally.faults
    terminalreporter.line(f"{faults.total()} runs: " + "; ".join(f"{name} {count}" for name, count in faults.items()))
