"""What a look-up may read of a Parquet file by its page indexes, and what it did read."""

import bisect
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass, field

from outages.relay import Relay

TAIL_BYTES = 64 << 10  # Fetched to find the footer, and the most that is fetched beyond an index.
GAP_BYTES = 8 << 10  # Fetched between two pages to save a request.


@dataclass(frozen=True)
class Page:
    column: str
    start: int
    end: int
    first_row: int
    end_row: int
    low: int
    high: int

    def covers(self, other: "Page") -> bool:
        """Whether it is the other page, or a dictionary that comes before it in its row group."""
        has_rows = self.first_row <= other.first_row and other.end_row <= self.end_row
        return self.column == other.column and has_rows


def _has_any(ascending: list[int], first: int, end: int) -> bool:
    return bisect.bisect_left(ascending, first) < bisect.bisect_left(ascending, end)


@dataclass
class DataFile:
    """A file of consecutive even ids."""

    size: int = 0
    pages: list[Page] = field(default_factory=list)

    @property
    def data_end(self) -> int:
        """Where the indexes and the footer begin."""
        return max(page.end for page in self.pages)

    def pages_to_search(self, values: dict[str, list[int]]) -> list[Page]:
        """The pages of the key's columns whose bounds leave room for one of the values, and their dictionaries."""
        holding = [page for page in self.pages if _has_any(values.get(page.column, []), page.low, page.high + 1)]
        return [page for page in self.pages if any(page.covers(other) for other in holding)]

    def pages_of_rows(self, ids: list[int]) -> list[Page]:
        """The pages that have the rows of some ids, but for the columns that repeat the key."""
        first_id = min(page.low for page in self.pages if page.column == "id" and page.low <= page.high)
        rows = [(id - first_id) // 2 for id in ids if id % 2 == 0]
        pages = [page for page in self.pages if not page.column.startswith("_KEY_")]
        return [page for page in pages if _has_any(rows, page.first_row, page.end_row)]

    def strays(self, requests: list[range], allowed: list[Page]) -> list[range]:
        """The parts of requests that are no allowed page, no short gap between two, and not the file's tail."""
        tail = min(self.data_end, self.size - TAIL_BYTES)
        spans = sorted({(page.start, page.end) for page in allowed})
        strays = []
        for request in requests:
            if request.start >= tail:
                continue
            at = request.start
            for start, end in spans[bisect.bisect_left(spans, (at, 0)) : bisect.bisect_left(spans, (request.stop, 0))]:
                if start - at > (GAP_BYTES if at > request.start else 0):
                    strays.append(range(at, start))
                at = end
            if at < request.stop:
                strays.append(range(at, request.stop))
        return strays


def cost(pages: list[Page]) -> int:
    """The bytes of some pages, with the short gaps between them."""
    spans = sorted((page.start, page.end) for page in pages)
    gaps = [after[0] - before[1] for before, after in itertools.pairwise(spans)]
    return sum(end - start for start, end in spans) + sum(gap for gap in gaps if gap <= GAP_BYTES)


def data_files(listing: str) -> dict[str, DataFile]:
    """Parses what LargeBucket.pages returns."""
    files = defaultdict(DataFile)
    for line in listing.splitlines():
        name, size, column, *numbers = line.split()
        files[name].size = int(size)
        files[name].pages.append(Page(column, *map(int, numbers)))
    return dict(files)


class RecordingRelay(Relay):
    """Stands in front of an S3 server, and keeps the GET requests that pass."""

    def __init__(self, uri: str):
        super().__init__(uri)
        self.requests: list[bytes] = []

    def stalls(self, chunk: bytes) -> bool:
        if chunk.startswith(b"GET "):
            self.requests.append(chunk)
        return False

    def ranges(self, name: str, size: int) -> list[range]:
        """The bytes of a file that each request asked for."""
        ranges = []
        for request in self.requests:
            if name.encode() in request.partition(b"\r\n")[0]:
                asked = re.search(rb"(?im)^range: bytes=(\d+)-(\d+)", request)
                ranges.append(range(int(asked[1]), min(int(asked[2]) + 1, size)) if asked else range(size))
        return ranges
