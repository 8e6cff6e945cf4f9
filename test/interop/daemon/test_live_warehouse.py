"""The daemon keeps up with Java writers while its plugins are swapped."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

from daemon.helpers import AT_ONCE, Daemon, Table

BURST = 10
# The policy wants a job at 5 files, and at 10 once the planner has found nothing to do.
MOST_FILES = 9


def install(path, content: bytes) -> str:
    path.with_suffix(".new").write_bytes(content)
    path.with_suffix(".new").replace(path)
    return hashlib.sha256(content).hexdigest()


def test_file_counts_stay_bounded_while_a_planner_and_a_policy_are_swapped(spark, maintd):
    tables = [Table(spark, maintd, "paimon"), Table(spark, maintd, "paimon", keys=7), Table(spark, maintd, "iceberg")]
    appended = [tables[0], tables[2]]
    planner, policy = maintd.folder / "planner.wasm", maintd.folder / "policy.wasm"
    threshold = maintd.plugin("threshold").read_bytes()
    old = install(planner, maintd.binpack.read_bytes()), install(policy, threshold)
    maintd.config["plugins"] = {"planner": {"wasm": planner}, "policy": {"wasm": policy}}
    maintd.config["rules"] = [
        {"tables": "*", "policy": "policy", "options": AT_ONCE},
        {"tables": [table.name for table in appended], "planner": "planner"},
    ]
    daemon = Daemon(maintd)

    def feed_while(action=lambda: None) -> list[dict]:
        """Returns the jobs that committed meanwhile."""
        before = len(daemon.jobs())
        with ThreadPoolExecutor() as writers:
            bursts = [writers.submit(table.feed, BURST) for table in tables]
            action()
        for burst in bursts:
            burst.result()
        daemon.until(lambda: all(table.file_count() <= MOST_FILES for table in tables), "few files")
        daemon.until(lambda: all(job["finished"] for job in daemon.jobs()), "the jobs' end")
        return [job for job in daemon.jobs()[::-1][before:] if job["state"] == "done"]

    def plugins_of(jobs) -> set[tuple]:
        return {(job["planner"]["sha256"], job["policy"]["sha256"]) for job in jobs if job["table"] != tables[1].name}

    assert plugins_of(feed_while()) == {old}

    install(planner, b"not a module")
    daemon.until(lambda: "planner" in (daemon.get("status")["reload_error"] or ""), "a report of the broken plugin")
    assert plugins_of(feed_while()) == {old}

    # Another planner, and the same policy with a custom section.
    modules = maintd.plugin("sizetiered").read_bytes(), threshold + b"\x00\x04\x02v2!"
    new = tuple(hashlib.sha256(module).hexdigest() for module in modules)
    feed_while(lambda: list(map(install, (planner, policy), modules)))
    daemon.until(lambda: set(new) <= {plugin["sha256"] for plugin in daemon.get("status")["plugins"]}, "the swap")
    assert new in plugins_of(feed_while())

    assert daemon.get("status")["reload_error"] is None
    assert [job for job in daemon.jobs() if job["state"] == "failed"] == []
    for table in tables:
        table.check_rows()
        assert table.recorded("maintd.policy-hash") >= {old[1], new[1]}
    for table in appended:
        assert table.recorded("maintd.planner-hash") >= {old[0], new[0]}
