"""The list of workloads, in the order in which they are played."""

from live.workloads import (
    due_but_skipped,
    expiry,
    flink_appends,
    flink_lookup,
    flink_upserts,
    frequent_merge,
    lineitem_upserts,
    merge_etl,
    small_appends,
    sorted_table,
    write_audit_publish,
)

_MODULES = (
    merge_etl,
    write_audit_publish,
    small_appends,
    sorted_table,
    expiry,
    due_but_skipped,
    frequent_merge,
    flink_appends,
    flink_upserts,
    flink_lookup,
)
_ALL = (*(module.WORKLOAD for module in _MODULES), *lineitem_upserts.WORKLOADS)
WORKLOADS = {workload.name: workload for workload in _ALL}
