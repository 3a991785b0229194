import time
from types import SimpleNamespace

import pytest

from resolver.sources.http import client as http


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between retries, recorded in place of being slept."""
    asked = []
    monkeypatch.setattr(http, "time", SimpleNamespace(sleep=asked.append, time=time.time, monotonic=time.monotonic))
    return asked
