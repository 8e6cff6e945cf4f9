"""What can befall a call, and the injector that makes it happen to one."""

import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, unquote

from proxy import SILENCE, Reply, Request, Service
from storage import s3_error

# The number after a UUID, as in a manifest's name, can depend on the order of concurrent writes.
RANDOM = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}(-m?\d+)*|\d{8}T\d{6}Z(-\w{8})?|[0-9a-f]{16,}|[A-Za-z2-7]{26}|\d{10,}")


@dataclass(frozen=True)
class Call:
    """Names a call in a way that holds from run to run, whatever order concurrent ones arrive in."""

    service: str
    method: str
    path: str
    occurrence: int

    @property
    def writes(self) -> bool:
        return self.method in ("PUT", "COPY", "POST", "DELETE")

    @property
    def kind(self) -> tuple:
        return self.service, self.method, re.sub(r"\d+|branch/[^/]+/", "", RANDOM.sub("*", self.path))

    def __str__(self) -> str:
        return f"{self.service} {self.method} {self.path} #{self.occurrence}"


@dataclass(frozen=True)
class Fault:
    name: str
    applies: Callable[[Call], bool]
    once_for: Callable[[Call], Hashable] = lambda call: call  # Calls with the same value count as one.
    retried: bool = False  # Otherwise the S3 SDK makes one attempt, so that the fault reaches maintd's own code.
    transient: bool = False  # Storage works again by the time that the job cleans up.
    limits: dict[str, str] = field(default_factory=dict)  # For the configuration's [limits].
    needs_work_at_stake: bool = False  # It befalls only the calls of a job that has something to lose.
    costly: bool = False  # Other jobs than compact and expire meet it only once for each method.

    def victims(self, job: str, calls: list[Call]) -> list[Call]:
        once_for = _method if self.costly and job not in ("compact", "expire") else self.once_for
        return list({once_for(call): call for call in reversed(calls) if self.applies(call)}.values())


def _kind(call: Call) -> Hashable:
    return call.kind


def _method(call: Call) -> Hashable:
    return call.service, call.method


def _writes(call: Call) -> bool:
    return call.writes


def _reads(call: Call) -> bool:
    return call.method in ("GET", "LIST")


def _may_come_late(call: Call) -> bool:
    """A change to the catalog's partitions has no condition, so it is not sent again after a wait."""
    return not (call.service == "catalog" and call.writes and "/partitions" in call.path)


PATIENT = {"outage_timeout": "1m"}
IMPATIENT = {"stall_timeout": "1s"}
# Longer than the clients' own attempts last. The S3 SDK is held to one.
OUTAGE_SECONDS = {"store": 0.3, "catalog": 2.5}

FAULTS = (
    Fault("error", lambda call: True, transient=True),
    Fault("outage", _writes),  # This call and all later ones are denied.
    Fault("lost reply", _writes, transient=True),
    Fault("lost reply, repeated", lambda call: call.writes and call.service == "store", _kind, retried=True),
    Fault("lost reply, outage", _writes),
    Fault("lost reply, blind", _writes, _kind),  # Only deletes work afterwards, so a wrong clean-up would succeed.
    Fault("throttled", lambda call: True, _method, retried=True),
    Fault("short read", _reads, _kind, transient=True),  # Each time that it is read.
    # A stall befalls each repetition of the call too.
    Fault("stall", lambda call: True, _kind, transient=True, limits=IMPATIENT),
    Fault("stall midway", _reads, _method, transient=True, limits=IMPATIENT),
    Fault("stall after", _writes, _kind, transient=True, limits=IMPATIENT, costly=True),
    Fault("short outage", _may_come_late, _kind, limits=PATIENT, needs_work_at_stake=True, costly=True),
    Fault("full", lambda call: call.method in ("PUT", "COPY")),  # From this call on; reads and deletes still work.
    Fault("kill before", _writes, _kind),  # The rest leave what a kill after the previous call does.
    Fault("kill after", _writes),
)


class Injector:
    """Records the calls of one run, and lets `fault` befall `victim`."""

    def __init__(self, known: Collection[str], fault: Fault | None = None, victim: Call | None = None):
        self.fault, self.victim, self._known = fault, victim, known
        self.calls: list[Call] = []
        self.fired = False
        self.kill: Callable[[], None]
        self._outage_end = 0.0
        self._counts: Counter = Counter()
        self._lock = threading.Lock()

    def around(self, name: str, service: Service) -> Service:
        def inject(request: Request) -> Reply | None:
            with self._lock:
                identity = (name, *self._identify(name, request))
                self._counts[identity] += 1
                call = Call(*identity, self._counts[identity])
                self.calls.append(call)
                self.fired |= call == self.victim
                return self._befall(call, lambda: service(request)) if self.fired else service(request)

        return inject

    def _identify(self, service: str, request: Request) -> tuple[str, str]:
        path, _, query = request.target.partition("?")
        if service == "catalog":
            return request.method, RANDOM.sub("*", path)
        if "list-type" in query:
            return "LIST", RANDOM.sub("*", dict(parse_qsl(query)).get("prefix", ""))
        key = unquote(path).split("/", 2)[-1]
        method = "COPY" if "x-amz-copy-source" in request.headers else request.method
        # A trash marker is named by the clock, so a new one may or may not have the name of an old one.
        return method, key if key in self._known and ".due-" not in key else RANDOM.sub("*", key)

    def _befall(self, call: Call, pass_on: Callable[[], Reply]) -> Reply | None:
        hit = call == self.victim
        hit_or_repeated = replace(call, occurrence=self.victim.occurrence) == self.victim
        if hit:
            self._outage_end = time.monotonic() + OUTAGE_SECONDS[call.service]

        def refuse(status: int, code: str) -> Reply:
            return s3_error(status, code) if call.service == "store" and call.method != "HEAD" else Reply(status)

        match self.fault.name:
            case "error" if hit:
                return refuse(500, "InternalError")
            case "lost reply" | "lost reply, repeated" | "lost reply, outage" | "lost reply, blind" if hit:
                pass_on()
                return None
            case "outage" | "lost reply, outage":
                return refuse(403, "AccessDenied")
            # A delete starts with a HEAD.
            case "lost reply, blind" if call.method not in ("DELETE", "HEAD") or call.path == self.victim.path:
                return refuse(403, "AccessDenied")
            case "throttled" if hit:
                return refuse(503 if call.service == "store" else 429, "SlowDown")
            case "short read" if hit_or_repeated:
                return replace(pass_on(), cut=True)
            case "stall" if hit_or_repeated:
                return SILENCE
            case "stall midway" if hit_or_repeated:
                reply = pass_on()
                return replace(reply, stalls=True) if reply.status < 300 and reply.body else SILENCE
            case "stall after" if hit_or_repeated:
                pass_on()
                return SILENCE
            case "short outage" if time.monotonic() < self._outage_end:
                return refuse(503, "ServiceUnavailable")
            case "full" if call.method in ("PUT", "COPY"):
                return refuse(507, "XMinioStorageFull")
            case "kill before" | "kill after":
                if hit and self.fault.name == "kill after":
                    pass_on()
                self.kill()
                return None
        return pass_on()
