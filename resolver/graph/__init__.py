"""Composition and the dependency graph. It asks for resources and is handed them."""
