"""Seeing, computing, adding and moving pins."""
