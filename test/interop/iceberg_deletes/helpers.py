"""What the tests of deletes, version 3 and sorting share."""

from iceberg.helpers import Table


def merge_on_read(version, granularity="file"):
    modes = {f"write.{statement}.mode": "merge-on-read" for statement in ("delete", "update", "merge")}
    return modes | {"format-version": version, "write.delete.granularity": granularity}


def compact(t: Table, *flags, expect=0, **options):
    """Compacts with the built-in planner. In the names of options, _ stands for -."""
    return t.maintd("compact", t.name, *flags, *option_flags({"min_input_files": 2} | options), expect=expect)


def option_flags(options):
    return [word for key, value in options.items() for word in ("-o", f"{key.replace('_', '-')}={value}")]


def ids(t: Table):
    return [id for (id,) in t.spark.rows(f"SELECT id FROM {t.name}")]


def rows_with_lineage(t: Table):
    lineage = t.java.operations().current().formatVersion() > 2
    return t.spark.rows(f"SELECT *{', _row_id, _last_updated_sequence_number' * lineage} FROM {t.name}")


def deletes(t: Table, columns="content, record_count"):
    return t.spark.rows(f"SELECT {columns} FROM {t.name}.delete_files")


def summary(t: Table):
    return dict(t.java.currentSnapshot().summary())
