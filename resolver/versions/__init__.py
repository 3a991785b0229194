"""Release tags, ranges over them, and choosing one version of each skill."""
