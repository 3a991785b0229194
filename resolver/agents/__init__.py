"""All that is particular to a `.fullsend` directory: its config, harnesses, `lock.yaml` and cache."""
