"""Commands that run inside one open context share its fetches, and keep their own errors."""

import pytest

import sendlock
from resolver.pipeline.context import Context


def found(clone, store, **settings):
    return sendlock.Project.find(fullsend_dir=clone.dir, cache_dir=store, **settings)


def test_joined_commands_share_fetches_and_a_broken_project_stops_no_other(locked, forge, tmp_path):
    clones = [locked.clone() for _ in range(3)]
    clones[1].write({"config.yaml": "agents: ["})
    first, broken, last = (found(clone, tmp_path / "shared") for clone in clones)
    forge.clear_traffic()

    with locked.activated(), Context(first, hold=()):
        sendlock.lock(first, check=True)
        with pytest.raises(sendlock.SendlockError, match=r"config\.yaml"):
            sendlock.fetch(broken)
        sendlock.lock(last, check=True)
        sendlock.fetch(last)
        assert sendlock.verify(last).ok

    assert len(forge.requests) == len({(request.path, request.body) for request in forge.requests}) > 0
    assert clones[2].snapshot() == locked.snapshot()


def test_a_command_with_other_settings_does_not_join(locked, forge, tmp_path):
    clone = locked.clone()
    forge.clear_traffic()

    with (
        locked.activated(),
        Context(found(clone, tmp_path / "store"), hold=()),
        pytest.raises(sendlock.SendlockError) as raised,
    ):
        sendlock.fetch(found(clone, tmp_path / "store", offline=True))

    assert {problem.code for problem in raised.value.problems} == {"not-cached"}
    assert not forge.requests
