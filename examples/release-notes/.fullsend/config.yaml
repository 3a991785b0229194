version: "1"
allowed_remote_resources:
  - https://github.com/example/kit/
  - https://raw.githubusercontent.com/example/kit/
agents:
  - name: release-notes
    source: harness/release-notes.yaml
