"""What becomes of a request that outlives its command."""

import os
from unittest import mock

import pytest

from resolver.problems import SendlockError
from resolver.sources.http.client import Http
from tests.support import Reply


def test_a_request_that_outlives_the_client_is_not_repeated(forge, waits):
    with mock.patch.dict(os.environ, forge.env, clear=True):
        http = Http()

    def fail_after_closing(request):
        http.close()
        return Reply(503)

    forge.route("files.example.com", fail_after_closing)
    for _ in range(2):
        with pytest.raises(SendlockError, match="the command has ended"):
            http.request("GET", "https://files.example.com/a", lambda reply: reply, limit=100)
    assert (len(forge.requests), waits) == (1, [])
