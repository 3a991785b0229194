---
# In CI, fullsend replaces this file with its own. To change a provider, add one under a new name.
name: {{provider}}
type: fullsend-{{provider}}
# OpenShell wants a credential even from a provider that only opens the network.
credentials:
  _NOOP_{{variable}}: ""
