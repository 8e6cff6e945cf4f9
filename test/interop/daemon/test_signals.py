"""Stopping and steering the daemon in the middle of a job."""

import signal

import pytest

from daemon.helpers import AT_ONCE, Daemon, Table

# At the slow rate of requests, reading these files leaves a test many seconds in which to step in.
FILES, SLOW = 60, 15


@pytest.fixture
def table(request, spark, maintd) -> Table:
    table = Table(spark, maintd, getattr(request, "param", "paimon"))
    table.feed(1, FILES)
    maintd.config["rules"] = [{"tables": "*", "options": AT_ONCE}]
    return table


def limit_requests(maintd, table, per_second: int) -> None:
    maintd.config["catalogs"][table.catalog.name]["requests_per_second"] = per_second


@pytest.mark.parametrize("table", ["paimon", pytest.param("iceberg", marks=pytest.mark.full)], indirect=True)
def test_a_restart_after_a_kill_removes_the_outputs_and_does_the_job(maintd, table):
    limit_requests(maintd, table, SLOW)
    inputs, daemon = table.on_disk(), Daemon(maintd)
    daemon.until(lambda: table.on_disk() - inputs, "an output")
    daemon.process.signal(signal.SIGKILL)
    daemon.process.kill()
    assert table.on_disk() > inputs

    limit_requests(maintd, table, 10_000)
    assert [job["state"] for job in maintd("run")["jobs"]] == ["done"]
    assert [job["state"] for job in maintd("jobs")["jobs"]] == ["done", "interrupted"]
    assert len(table.on_disk() - inputs) == table.file_count() == 1
    table.check_rows()


@pytest.mark.parametrize(("number", "state", "outputs"), [(signal.SIGTERM, "done", 1), (signal.SIGINT, "cancelled", 0)])
def test_sigterm_drains_and_sigint_cancels(maintd, table, number, state, outputs):
    limit_requests(maintd, table, 10 * SLOW if state == "done" else SLOW)
    inputs, daemon = table.on_disk(), Daemon(maintd)
    daemon.until(lambda: "job started" in daemon.process.stderr, "a job")
    daemon.process.signal(number)
    daemon.process.wait()
    assert [job["state"] for job in maintd("jobs")["jobs"]] == [state]
    assert len(table.on_disk() - inputs) == outputs
    table.check_rows()


def test_sighup_reloads(maintd):
    daemon = Daemon(maintd)
    loaded = daemon.get("status")["config_loaded"]
    daemon.process.signal(signal.SIGHUP)
    daemon.until(lambda: daemon.get("status")["config_loaded"] != loaded, "a reload")


def test_a_command_sent_to_the_daemon_ends_as_it_would_by_itself(maintd, table):
    maintd("pause")
    inputs, daemon = table.on_disk(), Daemon(maintd)
    assert daemon("plan", table.name)["total_group_count"] == 1
    assert daemon("compact", table.name, "-o", "nonsense=1", expect=2)["error"]["code"] == "usage"
    daemon("compact", table.folder, expect=2)
    maintd.env["MAINTD_TOKEN"] = "wrong"
    code, refusal = maintd.run(*daemon.remote("compact", table.name))
    assert code != 0
    assert "token" in refusal["error"]["message"]
    del maintd.env["MAINTD_TOKEN"]
    assert daemon.jobs() == []

    assert daemon("compact", table.name)["files_removed"] == FILES
    [job] = daemon.jobs()
    assert job["bytes_done"] == job["bytes_total"] > 0
    assert daemon("compact", table.name)["snapshot_ids"] == []
    table.check_rows()
    [output] = table.on_disk() - inputs
    output.unlink()
    output.symlink_to(output)  # Storage now fails.
    assert output.name in daemon("compact", table.name, "-o", "rewrite-all=true", expect=1)["error"]["message"]


@pytest.mark.parametrize("how", ["ctrl-c", "cancel"])
def test_a_followed_job_tells_its_size_and_can_be_stopped(maintd, table, how):
    maintd.config["rules"] = []
    limit_requests(maintd, table, SLOW)
    inputs, daemon = table.on_disk(), Daemon(maintd)
    client = maintd.start(*daemon.remote("compact", table.name))
    [job] = daemon.until(lambda: [job for job in daemon.jobs() if job["bytes_total"]], "a plan")
    assert job["bytes_total"] == sum(path.stat().st_size for path in inputs)
    if how == "cancel":
        assert daemon("cancel", job["id"])["state"] == "cancelled"
    else:
        client.signal(signal.SIGINT)
    client.wait(expect=1)
    assert "cancelled by a user" in client.stderr
    assert [job["state"] for job in daemon.jobs()] == ["cancelled"]
    assert table.on_disk() == inputs
