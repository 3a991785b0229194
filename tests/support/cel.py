"""The mark for tests that need the CEL library. Wherever it has a build they run, and fail without it."""

import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec

import pytest

HAS_BUILD = sys.version_info < (3, 15) and "musl" not in EXTENSION_SUFFIXES[0]

needs_cel = pytest.mark.skipif(
    not HAS_BUILD and not find_spec("cel_expr_python"), reason="the CEL library has no build for this Python"
)
