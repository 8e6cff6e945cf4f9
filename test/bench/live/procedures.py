"""Spark's maintenance procedures, with their default options."""

from default_rule.events import Events


def compact(table: Events) -> str:
    return _call(table, "sys.compact" if table.format == "paimon" else "system.rewrite_data_files")


def sort(table: Events) -> str:
    return _call(table, "system.rewrite_data_files", ", strategy => 'sort'")


def expire(table: Events) -> str:
    return _call(table, "sys.expire_snapshots" if table.format == "paimon" else "system.expire_snapshots")


def _call(table: Events, procedure: str, arguments: str = "") -> str:
    return f"CALL {table.catalog}.{procedure}(table => '{table.short_name}'{arguments})"
