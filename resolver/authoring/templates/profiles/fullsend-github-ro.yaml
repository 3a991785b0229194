---
# The sandbox lets these programs, and no others, reach these hosts.
id: fullsend-github-ro
display_name: GitHub, reading
description: Queries to GitHub that change nothing
category: source_control
endpoints:
  - host: api.github.com
    port: 443
    protocol: rest
    access: read-only
    enforcement: enforce
  - host: api.github.com
    port: 443
    protocol: graphql
    path: /graphql
    access: read-only
    enforcement: enforce
  - host: github.com
    port: 443
    protocol: rest
    access: read-only
    enforcement: enforce
binaries:
  - "**/gh"
  - "**/node"
