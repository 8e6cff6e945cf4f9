"""The inputs, and the targets that maintd is held to on each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Targets:
    """How many times less CPU than Spark and than the fastest native peer; the rest are upper limits."""

    than_spark: float
    than_peers: float | None
    peak_mib: float
    scan: float = 1.15  # Times that of Spark's output, as is the size.
    size: float = 1.1


@dataclass(frozen=True)
class Shape:
    name: str
    title: str
    files: int  # With a primary key in Paimon, runs in each bucket.
    targets: Targets | None = None
    keyed: bool = False
    deletes: str = "none"
    codec: str = "zstd"
    all_dictionaries: bool = False

    @property
    def format(self) -> str:
        return self.name.partition("-")[0]

    @property
    def is_append(self) -> bool:
        """Whether merging the files is all that it takes, which is all that the native peers do."""
        return not self.keyed and self.deletes == "none"


MEDIUM, TINY, DECODED = Targets(20, 5, 256), Targets(10, 3, 256, scan=1.3), Targets(4, None, 512)
TENFOLD_TIME, TENFOLD_MEMORY = 11, 1.5
PLAN_SECONDS = 2

SHAPES = {
    shape.name: shape
    for shape in (
        Shape("iceberg-24", "Iceberg, 24 files", 24, MEDIUM),
        Shape("paimon-24", "Paimon, 24 files", 24, MEDIUM),
        Shape("iceberg-2000", "Iceberg, 2,000 files", 2000, TINY),
        Shape("paimon-2000", "Paimon, 2,000 files", 2000, TINY),
        Shape("iceberg-positions", "Iceberg, position deletes", 24, DECODED, deletes="position"),
        Shape("paimon-keys", "Paimon, primary key", 10, DECODED, keyed=True),
        Shape("iceberg-equality", "Iceberg, equality deletes", 24, deletes="equality"),
        Shape("iceberg-snappy", "Iceberg, snappy to zstd", 24, codec="snappy"),
        Shape("iceberg-dictionaries", "Iceberg, all dictionaries", 2000, all_dictionaries=True),
    )
}
