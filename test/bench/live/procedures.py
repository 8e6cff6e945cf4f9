"""Spark's maintenance procedures. Each has its default options, but for those that it names."""

from default_rule.events import Events


def compact(table: Events) -> str:
    return _call(table, "sys.compact" if table.format == "paimon" else "system.rewrite_data_files")


def sort(table: Events) -> str:
    return _call(table, "system.rewrite_data_files", ", strategy => 'sort'")


def apply_deletes(table: Events, threshold: int) -> str:
    """Also rewrites each Iceberg data file to which so many delete files apply, and drops those afterwards."""
    options = f"'delete-file-threshold', '{threshold}', 'remove-dangling-deletes', 'true'"
    return _call(table, "system.rewrite_data_files", f", options => map({options})")


def expire(table: Events) -> str:
    return _call(table, "sys.expire_snapshots" if table.format == "paimon" else "system.expire_snapshots")


def _call(table: Events, procedure: str, arguments: str = "") -> str:
    return f"CALL {table.catalog}.{procedure}(table => '{table.short_name}'{arguments})"
