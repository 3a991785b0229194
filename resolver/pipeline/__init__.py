"""The steps that all commands share: opening, resolving and writing projects, and looking after the caches."""
