"""Database servers and a Hive Metastore on loopback."""

import contextlib
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import java, tools
from harness.process import Process, clean_env, free_port

USER = "maintd"
PASSWORD = "s3cr3t @/?#+"  # What a URI would take for something else.


@dataclass(frozen=True)
class Database:
    uri: str  # In JDBC's spelling.

    @property
    def login(self) -> dict[str, str]:
        """Catalog properties, for Java and maintd alike."""
        return {"jdbc.user": USER, "jdbc.password": PASSWORD}


@contextlib.contextmanager
def postgres(folder: Path) -> Iterator[Database]:
    programs, port = tools.postgres().parent, free_port()
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root,
    with tempfile.TemporaryDirectory(prefix="maintd-postgres-") as name:  # and nobody cannot enter pytest's folders.
        home = Path(name)
        (home / "password").write_text(PASSWORD)
        if user:
            shutil.chown(home, user)
            shutil.chown(home / "password", user)
        login = ["--username", USER, "--pwfile", home / "password", "--auth", "scram-sha-256"]
        initdb = [programs / "initdb", "-D", home / "data", "--no-sync", *login]
        Process(initdb, folder / "initdb", clean_env(home), cwd=home, user=user).wait()
        command = [programs / "postgres", "-D", home / "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with Process(command, folder, clean_env(home), cwd=home, user=user) as process:
            process.wait_until(lambda: "ready to accept connections" in process.stderr, "becoming ready")
            yield Database(f"jdbc:postgresql://127.0.0.1:{port}/postgres")
            process.signal(signal.SIGQUIT)  # Killed, it would leave shared memory behind.
            process.wait(expect=None)


@contextlib.contextmanager
def mysql(folder: Path) -> Iterator[Database]:
    port, env = free_port(), clean_env(folder)
    mysqld = [tools.program("mysqld"), "--no-defaults", f"--datadir={folder}/data"]
    mysqld += ["--user=root"] if os.geteuid() == 0 else []
    Process([*mysqld, "--initialize-insecure"], folder / "initialize", env).wait()
    (folder / "setup.sql").write_text(
        "CREATE DATABASE lake CHARACTER SET utf8mb3;\n"  # In utf8mb4, Paimon's primary keys are too long.
        f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON lake.* TO {USER};\n"
    )
    network = ["--bind-address=127.0.0.1", f"--port={port}", "--socket=mysql.sock", "--mysqlx=OFF"]
    with Process([*mysqld, *network, f"--init-file={folder}/setup.sql"], folder, env) as process:
        process.wait_until(lambda: "ready for connections" in process.stderr, "becoming ready")
        yield Database(f"jdbc:mysql://127.0.0.1:{port}/lake")


@contextlib.contextmanager
def metastore(folder: Path) -> Iterator[str]:
    """Yields the URI of a Hive Metastore."""
    source = tools.INTEROP / "jvm" / "spark" / "Metastore.java"
    with java.start(source, [folder / "warehouse"], folder, "spark") as process:
        yield f"thrift://127.0.0.1:{process.wait_for_line('port ').split()[1]}"
