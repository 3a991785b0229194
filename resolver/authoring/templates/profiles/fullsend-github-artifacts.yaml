---
# The sandbox lets these programs, and no others, reach these hosts.
id: fullsend-github-artifacts
display_name: Workflow artifacts
description: The hosts to which GitHub redirects the download of an artifact
category: data
endpoints:
  - host: "*.blob.core.windows.net"
    port: 443
    protocol: rest
    access: read-only
    enforcement: enforce
  - host: "*.actions.githubusercontent.com"
    port: 443
    protocol: rest
    access: read-only
    enforcement: enforce
binaries:
  - "**/gh"
