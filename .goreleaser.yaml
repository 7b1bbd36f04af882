version: 2
project_name: driftaudit
builds:
  - main: ./cmd/driftaudit
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  # With plugin.yaml beside the binary, an unpacked archive is also a Helm plugin.
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - src: deploy/helm-plugin/plugin.yaml
        strip_parent: true
checksum:
  name_template: checksums.txt
