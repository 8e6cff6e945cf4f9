"""Temporal's development server."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from pathlib import Path

from harness import tools
from harness.process import Process, clean_env, free_port


class Temporal:
    def __init__(self, folder: Path, port: int):
        self.folder, self.address = folder, f"127.0.0.1:{port}"

    def history(self, workflow: str) -> list[dict]:
        command = [tools.program("temporal"), "workflow", "show", "--address", self.address, "-w", workflow]
        process = Process([*command, "-o", "json"], self.folder / uuid.uuid4().hex, clean_env(self.folder))
        process.wait()
        return json.loads(process.stdout)["events"]


@contextlib.contextmanager
def dev_server(folder: Path) -> Iterator[Temporal]:
    port = free_port()
    command = [tools.program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
    with Process(command, folder, clean_env(folder)) as process:
        process.wait_until(lambda: f":{port}" in process.stdout, "listening")
        yield Temporal(folder, port)
