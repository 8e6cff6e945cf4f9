"""Compiles and runs single-file Java programs on an engine's class path."""

import os
import re
import socket
from collections.abc import Sequence
from pathlib import Path

from harness import tools
from harness.process import Process, clean_env

OPENED_PACKAGES = (
    "java.io",
    "java.lang",
    "java.lang.invoke",
    "java.lang.reflect",
    "java.net",
    "java.nio",
    "java.util",
    "java.util.concurrent",
    "java.util.concurrent.atomic",
    "sun.nio.ch",
    "sun.nio.cs",
    "sun.security.action",
    "sun.util.calendar",
)

JVM_OPTIONS = (
    # Tests are short and cores are few: start-up time counts, peak speed does not.
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",
    "-XX:+UseSerialGC",
    "-Xms512m",
    "-Xmx4g",
    "-Duser.timezone=UTC",
    "-Dfile.encoding=UTF-8",
    "-Daws.disableEc2Metadata=true",
    "-Djava.net.preferIPv4Stack=true",
    f"-Dlog4j2.configurationFile={tools.INTEROP / 'jvm' / 'log4j2.properties'}",
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES),
)


def class_name(source: Path) -> str:
    package = re.search(r"^package\s+([\w.]+);", source.read_text(), re.MULTILINE)
    return f"{package[1]}.{source.stem}" if package else source.stem


def compiled(source: Path, engine: str) -> Path:
    """Returns a folder with the classes of `source`, compiling only what has changed."""
    jars = tools.classpath(engine)
    key = tools.digest(source.read_text(), jars)

    def compile_into(folder: Path) -> None:
        javac = tools.program("java").with_name("javac")
        fast_start = ("-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")
        tools.run(javac, *fast_start, "-proc:none", "-encoding", "UTF-8", "-cp", jars, "-d", folder, source)

    return tools.ensure(f"classes/{source.stem}-{key}", key, compile_into)


def start(source: Path, args: Sequence[object], folder: Path, engine: str, options: Sequence[str] = ()) -> Process:
    """Starts the `main` of `source` in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    hosts = folder / "hosts"  # With a hosts file of its own, the JVM asks no name server.
    hosts.write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    command = [
        tools.program("java"),
        *JVM_OPTIONS,
        f"-Djdk.net.hosts.file={hosts}",
        f"-Djava.io.tmpdir={folder}",
        *options,
        "-cp",
        f"{compiled(source, engine)}{os.pathsep}{tools.classpath(engine)}",
        class_name(source),
        *args,
    ]
    return Process(command, folder, {**clean_env(folder), "SPARK_LOCAL_IP": "127.0.0.1"})


class Java:
    """Runs a test's own programs, each in a JVM of its own."""

    def __init__(self, folder: Path):
        self._folder = folder
        self._started: list[Process] = []

    def start(self, source: Path, *args: object, engine: str = "spark", options: Sequence[str] = ()) -> Process:
        folder = self._folder / f"{source.stem}-{len(self._started)}"
        self._started.append(start(source, args, folder, engine, options))
        return self._started[-1]

    def run(self, source: Path, *args: object, engine: str = "spark", options: Sequence[str] = ()) -> str:
        """Returns what the program printed; it must exit with 0."""
        process = self.start(source, *args, engine=engine, options=options)
        process.wait()
        return process.stdout

    def close(self) -> None:
        for process in self._started:
            process.kill()
