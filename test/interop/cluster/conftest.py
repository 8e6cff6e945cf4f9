import json
import re
import uuid

import pytest

from harness import tools
from harness.process import Process, clean_env, free_port


class Temporal:
    def __init__(self, folder, port):
        self.folder, self.address = folder, f"127.0.0.1:{port}"

    def history(self, workflow: str) -> list[dict]:
        command = [tools.program("temporal"), "workflow", "show", "--address", self.address, "-w", workflow]
        process = Process([*command, "-o", "json"], self.folder / uuid.uuid4().hex, clean_env(self.folder))
        process.wait()
        return json.loads(process.stdout)["events"]


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("temporal"), free_port()
    command = [tools.program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
    with Process(command, folder, clean_env(folder)) as process:
        process.wait_until(lambda: f":{port}" in process.stdout, "listening")
        yield Temporal(folder, port)


class Cluster:
    def __init__(self, maintd, temporal):
        self.maintd, self.queue = maintd, f"q{uuid.uuid4().hex}"
        maintd.config["cluster"] = {"address": temporal.address, "task_queue": self.queue, "heartbeat_timeout": "5s"}
        maintd.config["limits"] = {"threads": 1}

    def workers(self, count: int) -> list[Process]:
        started = [self.maintd.start("worker") for _ in range(count)]
        for worker in started:
            worker.wait_until(lambda worker=worker: "msg=working" in worker.stderr, "polling")
        return started

    @staticmethod
    def attempts(worker: Process) -> list[str]:
        return re.findall(r"msg=rewriting .* attempt=(\w+)", worker.stderr)


@pytest.fixture
def cluster(maintd, temporal):
    return Cluster(maintd, temporal)
