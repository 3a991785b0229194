"""Parsing configs, harnesses and skills into values that know their file and line, and editing them in place."""
