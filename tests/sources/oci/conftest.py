import itertools

import pytest

from resolver.sources.http import client as http

from .registry import Hosted, running_registry
from .samples import publish, require, with_agent, with_both

_numbers = itertools.count()


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(http, "BACKOFF_SECONDS", (0.01,) * len(http.BACKOFF_SECONDS))


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    require("docker-registry")
    with running_registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture(scope="session")
def private_registry(tmp_path_factory):
    require("docker-registry", "htpasswd")
    with running_registry(tmp_path_factory.mktemp("private-registry"), password=True) as registry:
        yield registry


@pytest.fixture
def hosted(forge, registry):
    return Hosted(forge, registry)


@pytest.fixture
def repository():
    """A name that no other test uses."""
    return f"acme/cache-{next(_numbers)}"


@pytest.fixture
def kit(forge):
    return publish(forge)


@pytest.fixture
def agent(project, kit):
    """A locked `.fullsend` directory."""
    return with_agent(project, kit, "atlas")


@pytest.fixture
def both(project, kit):
    """The same, beside a locked `sendlock.yaml`."""
    return with_both(project, kit)
