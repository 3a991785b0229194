"""Renders reports as text, Markdown, JSON and drawings, for the commands with long output."""
