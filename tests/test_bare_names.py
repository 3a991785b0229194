"""The API takes a bare string as one name."""

import pytest

import resolver
from tests.agents.helpers import add_agent

SOUND = {"agent": "prompt.md", "role": "triage"}


@pytest.mark.parametrize("command", ["lock", "lint", "classify", "outdated", "update", "pin"])
def test_a_bare_name_is_one_name(project, command):
    add_agent(project, "alpha", **SOUND)
    project.write({"prompt.md": "Help.\n"})
    project.run("lock")
    with project.activated():
        call, found = getattr(resolver, command), resolver.Project.find()
        call(found, ["alpha"])  # The first run may have more to report.
        assert call(found, "alpha") == call(found, ["alpha"])


def test_a_bare_name_selects_its_part_of_the_graph(project):
    add_agent(project, "alpha", **SOUND)
    project.run("lock")
    with project.activated(), pytest.raises(resolver.SendlockError, match="omega"):
        resolver.dependency_graph(resolver.Project.find(), "omega")
