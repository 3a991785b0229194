"""Holding a project to its policy, and the record of what was reviewed."""
