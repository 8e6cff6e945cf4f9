"""One configuration of maintd, and every route by which it takes a job."""

import contextlib
import json
import re
import shutil
import urllib.error
import urllib.request
import uuid
from pathlib import Path

from harness.maintd import Maintd
from routes.cases import Case

# A user's request: as a command, with --server, as a POST, and the last two to a daemon that has a worker.
REQUESTS = ("command", "server", "post", "worker-server", "worker-post")
# The policy's own decision, in `maintd run` without and with a worker.
ROUNDS = ("round", "worker-round")
# Makes a compaction of three files or manifests due.
EAGER = {"threshold": {"max-manifests": 2, "num-sorted-run.compaction-trigger": 2}}


class Daemon:
    def __init__(self, maintd: Maintd):
        maintd.config["daemon"] = {"listen": "127.0.0.1:0"}
        self.process = maintd.start("serve")

    @property
    def url(self) -> str:
        return self.process.wait_until(lambda: re.search(r"msg=serving url=(\S+)", self.process.stderr), "listening")[1]

    def call(self, path: str, body: dict | None = None) -> tuple[int, dict]:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", data, {"Content-Type": "application/json"})
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, json.load(reply)

    def run_job(self, body: dict) -> dict:
        status, queued = self.call("jobs", body)
        assert status == 202, queued
        return self.result(queued)

    def result(self, queued: dict) -> dict:
        def ended() -> dict | None:
            _, job = self.call(f"jobs/{queued['id']}")
            return job if job["finished"] else None

        return _result_of(self.process.wait_until(ended, "the end of the job"))


class Deployment(contextlib.ExitStack):
    """Commands and two daemons that have `rules`, and a worker for one of the daemons that has `workers_rules`."""

    def __init__(self, folder: Path, catalogs: dict, temporal, rules: list[dict], workers_rules: list[dict]):
        super().__init__()
        self._folder, self._catalogs = folder, catalogs
        # Rules give their options to a user's request even where they keep the daemon off the tables.
        self._rules = [*rules, {"tables": "*", "enabled": False}]
        self._cluster = {"address": temporal.address, "task_queue": f"q{uuid.uuid4().hex}"}

        self.command = self._maintd("command", rules=self._rules)
        self.daemon = Daemon(self._maintd("daemon", rules=self._rules))
        self.clustered = Daemon(self._maintd("clustered", rules=self._rules, cluster=self._cluster))
        self._worker = self._maintd("worker", rules=workers_rules, cluster=self._cluster).start("worker")
        self._client = self._maintd("client", catalogs={})
        self._round = self._maintd("round")

    def _maintd(self, name: str, **config) -> Maintd:
        (self._folder / name).mkdir()
        maintd = self.enter_context(contextlib.closing(Maintd(self._folder / name)))
        maintd.config |= {"catalogs": self._catalogs} | config
        return maintd

    def run(self, route: str, case: Case, table: str, *, dry: bool = False) -> dict | None:
        """Returns the job's result. Only the case's flags and request count here: its rule is the deployment's."""
        if route.startswith("worker"):
            self._worker.wait_until(lambda: "msg=working" in self._worker.stderr, "polling")
        if route in ROUNDS:
            return self._run_round(route, case.job, table, dry)
        daemon = self.clustered if route.startswith("worker") else self.daemon
        if route.endswith("post"):
            return daemon.run_job({"table": table, "job": case.job} | case.request | ({"dry_run": True} if dry else {}))
        words = (case.job, table, *case.flags, *(["--dry-run"] if dry else []))
        return self.command(*words) if route == "command" else self._client("--server", daemon.url, *words)

    def _run_round(self, route: str, job: str, table: str, dry: bool) -> dict | None:
        maintd = self._round
        shutil.rmtree(maintd.folder / "state", ignore_errors=True)  # It would remember that the job has just run.
        maintd.config["rules"] = [*self._rules, {"tables": table, "enabled": True, "jobs": [job], "options": EAGER}]
        maintd.config.pop("cluster", None)
        if route == "worker-round":
            maintd.config["cluster"] = self._cluster
        if dry:
            [due] = maintd("run", "--dry-run")["due"]
            return due.get("preview")
        [ended] = maintd("run")["jobs"]
        return _result_of(ended)


def _result_of(job: dict) -> dict:
    assert job["error"] is None, job["error"]
    return job["result"]
