"""Composition and the dependency graph. This package fetches nothing: its callers supply resources."""
