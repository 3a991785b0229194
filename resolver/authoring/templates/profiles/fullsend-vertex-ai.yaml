---
# The sandbox lets these programs, and no others, reach these hosts.
id: fullsend-vertex-ai
display_name: Model inference
description: Calls to the model, through Vertex AI or Anthropic
category: inference
endpoints:
  - host: api.anthropic.com
    port: 443
    protocol: rest
    access: read-write
    enforcement: enforce
  - host: "*.googleapis.com"
    port: 443
    protocol: rest
    access: read-write
    enforcement: enforce
binaries:
  - "**/claude"
  - "**/node"
