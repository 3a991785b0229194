import pytest


@pytest.fixture
def kit(forge):
    return forge.repo("acme/kit")
