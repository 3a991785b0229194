"""Bringing over the skills that other tools have installed in a project, for `init`."""
