"""Wants, the sections that are built from them, and the DAG. This package fetches nothing: its callers do."""
