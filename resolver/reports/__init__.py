"""Read-only views of a project: its graph, its changes, where a value came from, and what a tool will load."""
