"""Whole-process timings against a loopback forge. Run `python -m benchmarks --help`."""
