"""What a running daemon says about its tables."""

import time
from datetime import datetime

from daemon.helpers import Daemon

BUSY_STATES = ("unchecked", "due", "working")


def epoch(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def look(daemon: Daemon, name: str) -> dict:
    """Waits until the daemon has seen the table as it is now and has no work for it, and returns its entry."""

    def entry_after(moment: float) -> dict | None:
        for entry in daemon.get("tables")["tables"]:
            is_fresh = entry["last_checked"] and epoch(entry["last_checked"]) > moment
            if entry["name"] == name and is_fresh and entry["state"] not in BUSY_STATES:
                return entry
        return None

    # The first look to end may have begun before the table's last commit.
    now = time.time()
    first = daemon.until(lambda: entry_after(now), f"a look at {name}")
    return daemon.until(lambda: entry_after(epoch(first["last_checked"])), f"coming to rest on {name}")
