version: "2"

run:
  build-tags: [servers]

linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - unconvert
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
