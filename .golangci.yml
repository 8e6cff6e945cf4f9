version: "2"

run:
  build-tags: [servers]

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - misspell
    - unconvert
  settings:
    depguard:
      # Under host/internal, a folder imports only those after it in this list:
      #   cli, plugindev, service, job, plugin, format, table, engine, store, base
      # Each rule names one more forbidden folder, and refers to the earlier ones.
      rules:
        plugindev:
          files: ["**/host/internal/plugindev/**", "!$test"]
          deny: [&cli {pkg: maintd/host/internal/cli}]
        service:
          files: ["**/host/internal/service/**", "!$test"]
          deny: [*cli, &plugindev {pkg: maintd/host/internal/plugindev}]
        job:
          files: ["**/host/internal/job/**", "!$test"]
          deny: [*cli, *plugindev, &service {pkg: maintd/host/internal/service}]
        plugin:
          files: ["**/host/internal/plugin/**", "!$test"]
          deny: [*cli, *plugindev, *service, &job {pkg: maintd/host/internal/job}]
        format:
          files: ["**/host/internal/format/**", "!$test"]
          deny: [*cli, *plugindev, *service, *job, &plugin {pkg: maintd/host/internal/plugin}]
        table:
          files: ["**/host/internal/table/**", "!$test"]
          deny: [*cli, *plugindev, *service, *job, *plugin, &format {pkg: maintd/host/internal/format}]
        engine:
          files: ["**/host/internal/engine/**", "!$test"]
          deny: [*cli, *plugindev, *service, *job, *plugin, *format, &table {pkg: maintd/host/internal/table}]
        store:
          files: ["**/host/internal/store/**", "!$test"]
          deny: [*cli, *plugindev, *service, *job, *plugin, *format, *table, &engine {pkg: maintd/host/internal/engine}]
        base:
          files: ["**/host/internal/base/**", "!$test"]
          deny: [*cli, *plugindev, *service, *job, *plugin, *format, *table, *engine, &store {pkg: maintd/host/internal/store}]
        # Jobs see a format only through the table package.
        job-knows-no-format:
          files: ["**/host/internal/job/**", "!$test"]
          deny: [*format]
        # Within a format, a package imports only those before it in this list:
        #   meta, scan, commit, totals, compact, analyze, cleanup
        format-analyze:
          files: ["**/host/internal/format/*/analyze/**", "!$test"]
          deny:
            - &paimon-cleanup {pkg: maintd/host/internal/format/paimon/cleanup}
            - &iceberg-cleanup {pkg: maintd/host/internal/format/iceberg/cleanup}
        format-compact:
          files: ["**/host/internal/format/*/compact/**", "!$test"]
          deny:
            - &paimon-analyze {pkg: maintd/host/internal/format/paimon/analyze}
            - &iceberg-analyze {pkg: maintd/host/internal/format/iceberg/analyze}
            - *paimon-cleanup
            - *iceberg-cleanup
        format-totals:
          files: ["**/host/internal/format/*/totals/**", "!$test"]
          deny:
            - &paimon-compact {pkg: maintd/host/internal/format/paimon/compact}
            - &iceberg-compact {pkg: maintd/host/internal/format/iceberg/compact}
            - *paimon-analyze
            - *iceberg-analyze
            - *paimon-cleanup
            - *iceberg-cleanup
        format-commit:
          files: ["**/host/internal/format/*/commit/**", "!$test"]
          deny:
            - &paimon-totals {pkg: maintd/host/internal/format/paimon/totals}
            - &iceberg-totals {pkg: maintd/host/internal/format/iceberg/totals}
            - *paimon-compact
            - *iceberg-compact
            - *paimon-analyze
            - *iceberg-analyze
            - *paimon-cleanup
            - *iceberg-cleanup
        format-scan:
          files: ["**/host/internal/format/*/scan/**", "!$test"]
          deny:
            - &paimon-commit {pkg: maintd/host/internal/format/paimon/commit}
            - &iceberg-commit {pkg: maintd/host/internal/format/iceberg/commit}
            - *paimon-totals
            - *iceberg-totals
            - *paimon-compact
            - *iceberg-compact
            - *paimon-analyze
            - *iceberg-analyze
            - *paimon-cleanup
            - *iceberg-cleanup
        format-meta:
          files: ["**/host/internal/format/*/meta/**", "!$test"]
          deny:
            - &paimon-scan {pkg: maintd/host/internal/format/paimon/scan}
            - &iceberg-scan {pkg: maintd/host/internal/format/iceberg/scan}
            - *paimon-commit
            - *iceberg-commit
            - *paimon-totals
            - *iceberg-totals
            - *paimon-compact
            - *iceberg-compact
            - *paimon-analyze
            - *iceberg-analyze
            - *paimon-cleanup
            - *iceberg-cleanup
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [maintd]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
