"""What a piece of work cost, on Linux. As a script, it runs a command and prints that cost as JSON.

A child's peak memory starts at its parent's, so commands are started from this small process.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from typing import NamedTuple


class Usage(NamedTuple):
    wall: float
    cpu: float
    peak_mib: float


def of_process(pid: int, work: Callable[[], object]) -> Usage:
    """Measures a process that is already running, and its children, for as long as `work` takes."""
    with open(f"/proc/{pid}/clear_refs", "w") as file:
        file.write("5")  # Resets the peak.
    cpu, start = cpu_seconds(pid), time.monotonic()
    work()
    wall, cpu = time.monotonic() - start, cpu_seconds(pid) - cpu
    return Usage(wall, cpu, peak_mib(pid))


def peak_mib(pid: int) -> float:
    with open(f"/proc/{pid}/status") as file:
        return int(re.search(r"VmHWM:\s*(\d+)", file.read())[1]) / 1024


def cpu_seconds(pid: int) -> float:
    with open(f"/proc/{pid}/stat") as file:
        own_and_childrens = file.read().rpartition(")")[2].split()[11:15]
    return sum(map(int, own_and_childrens)) / os.sysconf("SC_CLK_TCK")


def _of_command(command: list[str]) -> Usage:
    start = time.monotonic()
    pid = os.posix_spawn(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    _, status, used = os.wait4(pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} exited with code {os.waitstatus_to_exitcode(status)}")
    return Usage(time.monotonic() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


if __name__ == "__main__":
    print(json.dumps(_of_command(sys.argv[1:])))
