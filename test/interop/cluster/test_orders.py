"""What becomes of the daemon's order, where the workers are not as it expects."""

from daemon.helpers import Table


def test_a_worker_goes_by_the_daemons_rules_and_defaults(spark, maintd, cluster):
    table = Table(spark, maintd, "paimon")
    table.feed(12)
    at_once = {"older-than": "0", "retain-last": 1, "writer-grace": "0", "trash": False}
    workers_options = {"expire": at_once, "check": {"deep": True}, "binpack": {"max-files-to-rewrite": 2}}
    maintd.config["rules"] = [{"tables": "*", "branch": "nope", "planner": "sizetiered", "options": workers_options}]
    maintd("config", "check")
    workers_file = maintd.folder / "worker.toml"
    workers_file.write_text((maintd.folder / "maintd.toml").read_text())
    worker = maintd.start("--config", workers_file, "worker")
    worker.wait_until(lambda: "msg=working" in worker.stderr, "polling")

    options = {"expire": {"older-than": "30d"}, "binpack": {"max-file-group-input-files": 6}}
    maintd.config["rules"] = [{"tables": "*", "jobs": ["compact", "expire", "check"], "options": options}]
    jobs = {job["job"]: job for job in maintd("run")["jobs"]}

    assert jobs["expire"]["state"] == "nothing_to_do"
    assert not jobs["check"]["result"]["deep"]
    assert jobs["compact"]["planner"]["name"] == "binpack"
    assert (len(table.snapshot_ids()), table.file_count()) == (13, 2)
    table.check_rows()


def test_a_job_fails_when_no_worker_runs(spark, maintd, cluster):
    table = Table(spark, maintd, "paimon")
    table.feed(1, 5)
    maintd.config["rules"] = [{"tables": "*"}]
    maintd.config["limits"]["stall_timeout"] = "2s"
    [job] = maintd("run", expect=1)["jobs"]
    assert job["error"]["code"] == "failed"
    assert "no worker is running" in job["error"]["message"]

    del maintd.config["limits"]["stall_timeout"]
    cluster.workers(1)
    assert [job["state"] for job in maintd("run")["jobs"]] == ["done"]
    assert list((table.folder / "_maintd_cluster").iterdir()) == []
    table.check_rows()
