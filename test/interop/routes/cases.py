"""For each job, tables to run it on and options that change what it does."""

from collections.abc import Callable
from dataclasses import dataclass, field

from routes import tables

BOTH = ("paimon", "iceberg")


@dataclass(frozen=True)
class Case:
    """The same options three times: as flags, as the keys of a request, and as those of a rule.

    `rule` is None where a rule cannot say them. `observe` takes from an outcome the figures that the options change:
    without the options they are `usual`, and with them `changed`.
    """

    name: str
    job: str
    format: str
    write: Callable
    observe: Callable
    usual: object
    changed: object = None
    flags: tuple = ()
    request: dict = field(default_factory=dict)
    rule: dict | None = None


def results(*keys: str) -> Callable:
    """Observes some keys of the result; of a list, its length."""

    def observe(outcome) -> tuple:
        values = (outcome.result[key] for key in keys)
        return tuple(len(value) if isinstance(value, list) else value for value in values)

    return observe


def _for_both_formats(format: str) -> list[Case]:
    on_a_branch = {"flags": ("--branch", "audit"), "request": {"branch": "audit"}, "rule": {"branch": "audit"}}
    in_threes = ("max-file-group-input-files=3", "min-input-files=3", "partial-progress.enabled=true")
    return [
        Case(
            f"compact-{format}",
            "compact",
            format,
            tables.six_commits,
            results("files_removed", "files_added", "snapshot_ids"),
            usual=(6, 1, 1),
            changed=(6, 2, 2),
            flags=tuple(word for option in in_threes for word in ("-o", option)),
            request={"options": list(in_threes)},
            rule={
                "options": {
                    "binpack": {"max-file-group-input-files": 3, "min-input-files": 3},
                    "compact": {"partial-progress.enabled": True},
                }
            },
        ),
        Case(
            f"compact-where-{format}",
            "compact",
            format,
            tables.six_commits,
            results("files_removed", "rows_written"),
            usual=(6, 6),
            changed=(2, 2),
            flags=("--where", "id < 2", "--full"),
            request={"where": "id < 2", "full": True},
        ),
        Case(
            f"compact-manifests-{format}",
            "compact-manifests",
            format,
            tables.with_a_branch,
            results("manifests_removed", "manifests_added"),
            usual=(6, 1),
            changed=(3, 1),
            **on_a_branch,
        ),
        Case(
            f"analyze-{format}",
            "analyze",
            format,
            tables.with_a_branch,
            results("rows_read"),
            usual=(6,),
            changed=(3,),
            **on_a_branch,
        ),
        Case(
            f"analyze-columns-{format}",
            "analyze",
            format,
            tables.six_commits,
            lambda outcome: [column["name"] for column in outcome.result["columns"]],
            usual=["id", "n"],
            changed=["n"],
            flags=("--columns", "n"),
            request={"columns": ["n"]},
        ),
        Case(
            f"expire-{format}",
            "expire",
            format,
            tables.six_commits,
            lambda outcome: (outcome.result["snapshots_expired"], outcome.table.snapshots, outcome.table.has_trash),
            usual=(0, 6, False),
            changed=(2, 4, False),
            flags=("--older-than", "0", "--retain-last", "4", "--writer-grace", "0", "--no-trash"),
            request={"options": ["older-than=0", "retain-last=4", "writer-grace=0", "trash=false"]},
            rule={"options": {"expire": {"older-than": "0", "retain-last": 4, "writer-grace": "0", "trash": False}}},
        ),
        Case(
            f"orphans-{format}",
            "orphans",
            format,
            tables.with_orphans,
            lambda outcome: (outcome.result["files_deleted"], outcome.table.has_trash),
            usual=(1, True),
            changed=(2, False),
            flags=("--older-than", "1d", "--no-trash"),
            request={"options": ["older-than=1d", "trash=false"]},
            rule={"options": {"orphans": {"older-than": "1d", "trash": False}}},
        ),
        Case(
            f"check-{format}",
            "check",
            format,
            tables.six_commits,
            results("deep", "files_read"),
            usual=(False, 0),
            changed=(True, 6),
            flags=("--deep",),
            request={"options": ["deep=true"]},
            rule={"options": {"check": {"deep": True}}},
        ),
    ]


_CASES = [
    *(case for format in BOTH for case in _for_both_formats(format)),
    Case(
        "compact-keyed",
        "compact",
        "paimon",
        tables.keyed_with_a_branch,
        results("files_removed", "rows_written"),
        usual=(6, 2),
        changed=(3, 2),
        flags=("--branch", "audit", "-o", "num-sorted-run.compaction-trigger=2"),
        request={"branch": "audit", "options": ["num-sorted-run.compaction-trigger=2"]},
        rule={"branch": "audit", "options": {"sizetiered": {"num-sorted-run.compaction-trigger": 2}}},
    ),
    Case(
        "expire-partitions",
        "expire-partitions",
        "paimon",
        tables.with_old_partitions,
        lambda outcome: (outcome.result["partitions_dropped"], len(outcome.table.rows["main"])),
        usual=(1, 2),
        changed=(2, 1),
        flags=("--time-zone", "UTC"),
        request={"options": ["time-zone=UTC"]},
        rule={"options": {"expire-partitions": {"time-zone": "UTC"}}},
    ),
    Case(
        "tags",
        "tags",
        "paimon",
        tables.with_an_expired_tag,
        lambda outcome: (len(outcome.result["deleted"]), outcome.table.has_trash),
        usual=(1, True),
        changed=(1, False),
        flags=("--no-trash",),
        request={"options": ["trash=false"]},
        rule={"options": {"tags": {"trash": False}}},
    ),
    Case(
        "repair",
        "repair",
        "format-table",
        tables.with_a_moved_directory,
        results("added", "dropped", "measured"),
        usual=(1, 0, 0),
        changed=(1, 1, 2),
        flags=("--mode", "sync", "--collect-statistics"),
        request={"options": ["mode=sync", "format-table.repair.collect-statistics=true"]},
        rule={"options": {"repair": {"mode": "sync", "format-table.repair.collect-statistics": True}}},
    ),
    Case(
        "analyze-format-table",
        "analyze",
        "format-table",
        tables.with_a_moved_directory,
        lambda outcome: [(p["record_count"], p["file_count"]) for p in outcome.table.partitions],
        usual=[(1, 1), (0, 0)],
    ),
]
CASES = {case.name: case for case in _CASES}
