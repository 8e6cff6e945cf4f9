"""Runs the built binary as a user would."""

import itertools
import json
import os
from pathlib import Path

from harness import tools
from harness.process import Process, clean_env, free_port
from harness.spark import Catalog


class Maintd:
    """The binary, with a home, a configuration and a state folder of its own."""

    def __init__(self, folder: Path):
        self.binary = tools.ROOT / (os.environ.get("MAINTD_BIN") or "dist/maintd")
        if not self.binary.is_file():
            raise FileNotFoundError(f"{self.binary} is missing: run `make build`, or set MAINTD_BIN")
        self.binpack = self.plugin("binpack")
        self.folder = folder
        # Where a test gives no endpoint, maintd must fail on loopback and not turn to Amazon.
        self.env = clean_env(folder) | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
        self.config: dict = {"state_dir": "state", "catalogs": {}}  # Written as maintd.toml before each command.
        self._numbers = itertools.count()
        self._started: list[Process] = []

    def __call__(self, *args: object, expect: int = 0) -> dict:
        """Runs `maintd --json ARGS`, checks the exit code and returns the result."""
        return self.run(*args, expect=expect)[1]

    def run(self, *args: object, expect: int | None = None) -> tuple[int, dict]:
        """Returns the exit code and the result, for a command that may end in several ways."""
        process = self.start("--json", *args)
        code = process.wait(expect)
        try:
            return code, json.loads(process.stdout)
        except json.JSONDecodeError:
            raise process.failure(f"exited with code {code} and did not print one JSON object") from None

    def start(self, *args: object) -> Process:
        """Starts `maintd ARGS`, without --json."""
        folder = self.folder / f"run-{next(self._numbers)}"
        config = self.write_config()
        process = Process([self.binary, *args], folder, {"MAINTD_CONFIG": str(config), **self.env}, cwd=self.folder)
        self._started.append(process)
        return process

    def write_config(self) -> Path:
        draft = self.folder / f"draft-{next(self._numbers)}.toml"
        draft.write_text("".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in self.config.items()))
        return draft.replace(self.folder / "maintd.toml")

    @property
    def stderr(self) -> str:
        """The log of the latest command."""
        return self._started[-1].stderr

    def add_catalog(self, catalog: Catalog, **settings: object) -> None:
        self.config["catalogs"][catalog.name] = {**catalog.settings, **settings}

    @staticmethod
    def plugin(name: str) -> Path:
        return tools.ROOT / "dist" / "plugins" / f"{name}.wasm"

    def close(self) -> None:
        for process in self._started:
            process.kill()


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(_toml(item) for item in value) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
