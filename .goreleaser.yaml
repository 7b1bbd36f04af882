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
sboms:
  - artifacts: archive
krews:
  # The workflow attaches the manifest to the release. Sending it to krew's index is left to a person.
  - name: driftaudit
    skip_upload: true
    repository: {owner: driftaudit, name: krew-index}
    homepage: https://github.com/driftaudit/driftaudit
    short_description: Name what lives only on the cluster
    description: |
      Names the env vars, keys, sidecars and objects that no Helm release or Git repository declares,
      and the fields that dead field managers hold. It needs only the verb list, and prints no value.
release:
  github: {owner: driftaudit, name: driftaudit}
