"""The scaled clock. Workloads state their durations as they would be in production."""

import time
from dataclasses import dataclass

# maintd's defaults, in minutes. These are all that the benchmark changes in its configuration.
INTERVAL = 0.5
QUIET_FOR = 15
COLD_AFTER = 60
BRANCH_WAIT = 360
EXPIRE_INTERVAL = 15


@dataclass(frozen=True)
class Clock:
    speed: float  # How many times as fast as a real clock it runs.

    def seconds(self, minutes: float) -> float:
        """The real seconds in which so many minutes pass."""
        return minutes * 60 / self.speed

    def minutes(self, seconds: float) -> float:
        return seconds * self.speed / 60

    def setting(self, minutes: float) -> str:
        return f"{round(self.seconds(minutes) * 1000)}ms"

    def sleep(self, minutes: float, since: float | None = None) -> None:
        """Waits until so many minutes have passed since a `time.time()`, by default since now."""
        passed = time.time() - since if since else 0
        time.sleep(max(0, self.seconds(minutes) - passed))
