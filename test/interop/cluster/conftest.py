import re
import uuid

import pytest

from harness.process import Process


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
