---
# The sandbox lets these programs, and no others, reach these hosts.
id: fullsend-github
display_name: GitHub, writing
description: Queries, changes and git traffic to GitHub
category: source_control
endpoints:
  - host: api.github.com
    port: 443
    protocol: rest
    access: read-write
    enforcement: enforce
  - host: github.com
    port: 443
    protocol: rest
    access: read-write
    enforcement: enforce
binaries:
  - "**/gh"
  - "**/git"
  - "**/node"
  - "**/pre-commit"
