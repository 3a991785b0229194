"""Random projects, locked by sendlock and by fullsend. Run `python -m benchmarks.differential --help`."""
