version: "2"
run:
  tests: true
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, noctx, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      rules:
        report-is-cheap-to-import:
          files: ["**/report/*.go", "!$test"]
          allow: [$gostd]
        audit-does-no-io:
          files: ["**/internal/audit/**/*.go", "!$test"]
          deny:
            - pkg: os
            - pkg: io
            - pkg: net
            - pkg: github.com/driftaudit/driftaudit/internal/cluster
            - pkg: github.com/driftaudit/driftaudit/internal/render
            - pkg: github.com/driftaudit/driftaudit/internal/run
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/driftaudit/driftaudit]
