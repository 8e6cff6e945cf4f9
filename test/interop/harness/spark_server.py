"""The Spark JVM. Run as a module, it stays up for any number of test runs to attach to."""

import contextlib
import json
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from py4j.java_gateway import GatewayParameters, JavaGateway
from py4j.protocol import Py4JNetworkError

from harness import java, tools
from harness.process import Process

ADDRESS_FILE = tools.CACHE / "spark-server.json"


@contextlib.contextmanager
def gateway(folder: Path, jvm_options: Sequence[str] = ()) -> Iterator[JavaGateway]:
    """Connects to the warm JVM if MAINTD_SPARK=shared, or else to a new one."""
    with contextlib.ExitStack() as stack:
        if os.environ.get("MAINTD_SPARK") == "shared":
            try:
                connection = _connect(json.loads(ADDRESS_FILE.read_text()))
            except (FileNotFoundError, Py4JNetworkError):
                raise RuntimeError("MAINTD_SPARK=shared, but no Spark is up: run `make spark-server`") from None
        else:
            _, address = stack.enter_context(_started(folder, jvm_options))
            connection = _connect(address)
        stack.callback(connection.close)
        yield connection


@contextlib.contextmanager
def _started(folder: Path, jvm_options: Sequence[str] = ()) -> Iterator[tuple[Process, dict]]:
    token = secrets.token_hex(16)  # py4j runs any code that it is sent, and loopback is open to every local user.
    _write_private(folder / "token", token)
    source = tools.INTEROP / "jvm" / "spark" / "SparkGateway.java"
    with java.start(source, [folder / "token"], folder, "spark", jvm_options) as process:
        yield process, {"port": int(process.wait_for_line("port ").split()[1]), "auth_token": token}


def _connect(address: dict) -> JavaGateway:
    parameters = GatewayParameters(address="127.0.0.1", auto_convert=True, eager_load=True, **address)
    return JavaGateway(gateway_parameters=parameters)


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)


def _serve() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="maintd-spark-") as folder, _started(Path(folder)) as (process, address):
        _write_private(ADDRESS_FILE, json.dumps(address))
        print(f"Spark is up, logging to {folder}/stderr. Run tests with MAINTD_SPARK=shared.", flush=True)
        try:
            process.wait(timeout=None)
        finally:
            ADDRESS_FILE.unlink(missing_ok=True)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        _serve()
