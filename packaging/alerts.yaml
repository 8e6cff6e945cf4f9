# Alert rules for Prometheus. Add this file to rule_files.
groups:
  - name: maintd
    rules:
      - alert: MaintdTableFailing
        expr: maintd_table_failures_in_a_row >= 3
        labels: {severity: warning}
        annotations:
          summary: "The jobs of {{ $labels.table }} keep failing"
          next_step: "Read the error with `maintd jobs --table {{ $labels.table }}`."

      - alert: MaintdTableUnsupported
        expr: maintd_table_unsupported == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has a feature that maintd lacks"
          next_step: "`maintd inspect {{ $labels.table }}` lists the features. Keep the table's Spark or Flink maintenance, and disable it in the rules."

      - alert: MaintdTableBlocked
        expr: avg_over_time(maintd_table_blocked[1h]) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A job of {{ $labels.table }} skips all of its work, or a file that it cannot read"
          next_step: "`maintd inspect {{ $labels.table }}` gives the cause. Remove it, or have Spark or Flink rewrite those files once."

      - alert: MaintdTableBehind
        expr: avg_over_time(maintd_table_behind[1h]) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} gets files faster than maintd merges them"
          next_step: "Raise limits.bytes_per_hour, limits.threads or limits.memory, or add workers."

      - alert: MaintdRowsInvisible
        expr: maintd_table_invisible_age_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Readers of {{ $labels.table }} cannot see a commit that is {{ $value | humanizeDuration }} old"
          next_step: "The table's page on the dashboard says what keeps its compaction back. Raise this threshold if the table's options ask for such a wait."

      - alert: MaintdCatalogFailing
        expr: maintd_catalog_ok == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The catalog {{ $labels.catalog }} cannot be listed"
          next_step: "Read the error on the dashboard's page for the daemon."

      - alert: MaintdConfigurationRefused
        expr: maintd_config_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "maintd has refused its latest configuration or plugin, and runs on the old one"
          next_step: "Correct what `maintd config check` names."

      - alert: MaintdPausesUnreadable
        expr: maintd_pauses_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "maintd cannot read its pauses, so it treats every table as paused"
          next_step: "Read the cause in the log. Usually state_dir is locked, or was written by a newer maintd."
