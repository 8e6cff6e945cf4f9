"""Child processes that cannot outlive the test run."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

# Without these, a cloud SDK that lacks a setting asks the machine's metadata service for it.
DUMMY_CLOUD_ENV = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_REGION": "us-east-1",
}


def clean_env(home: Path) -> dict[str, str]:
    """An environment with none of the developer's credentials, proxies or settings."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "TZ": "UTC", "LC_ALL": "C.UTF-8", **DUMMY_CLOUD_ENV}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Process:
    """A child with its output in `folder`. Use it in a `with` block, or call `kill`."""

    def __init__(
        self,
        command: Sequence[object],
        folder: Path,
        env: Mapping[str, str],
        cwd: Path | None = None,
        user: str | None = None,
    ):
        folder.mkdir(parents=True, exist_ok=True)
        self.name = Path(str(command[0])).name
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        with open(self._stdout, "wb") as stdout, open(self._stderr, "wb") as stderr:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                cwd=cwd or folder,
                env=env,
                user=user,
                start_new_session=True,
            )
        self.pid = self._child.pid
        # The pipe closes when we die, however we die, and the watchdog then kills the child's group.
        self._watchdog = subprocess.Popen(
            ["sh", "-c", f"read _; kill -9 -{self.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def lines(self) -> list[str]:
        """The complete lines printed so far."""
        return self.stdout.split("\n")[:-1]

    def send(self, line: str) -> None:
        self._child.stdin.write(f"{line}\n".encode())
        self._child.stdin.flush()

    def signal(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def wait_until(self, condition: Callable[[], object], what: str, timeout: float = 300):
        """Returns the first true value of `condition`; fails if the child exits first."""
        deadline = time.monotonic() + timeout
        while True:
            running = self.running
            if value := condition():
                return value
            if not running:
                raise self.failure(f"exited with code {self._child.returncode} before {what}")
            if time.monotonic() > deadline:
                raise self.failure(f"ran for {timeout} s without {what}")
            time.sleep(0.05)

    def wait_for_line(self, prefix: str, timeout: float = 300) -> str:
        def first() -> str | None:
            return next((line for line in self.lines() if line.startswith(prefix)), None)

        return self.wait_until(first, f"printing {prefix!r}", timeout)

    def wait(self, expect: int | None = 0, timeout: float | None = 600) -> int:
        """Closes standard input and waits for the exit code, which must be `expect` unless that is None."""
        try:
            self._close_stdin()
            code = self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self.failure(f"was still running after {timeout} s") from None
        finally:
            self.kill()
        if expect is not None and code != expect:
            raise self.failure(f"exited with code {code}, not {expect}")
        return code

    def kill(self) -> None:
        """Ends the child and whatever it started."""
        self._watchdog.stdin.close()
        self._watchdog.wait()
        self._child.wait()
        self._close_stdin()

    def failure(self, problem: str) -> AssertionError:
        output = f"--- stdout\n{self.stdout[-4000:]}\n--- stderr ({self._stderr})\n{self.stderr[-6000:]}"
        return AssertionError(f"{self.name} {problem}\n{output}")

    def _close_stdin(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.close()
