import shutil

import pytest

NAMES = ("app-0", "app-1", "team/app-2")


@pytest.fixture
def monorepo(locked):
    """Three copies of one locked project in folders of one checkout, with no cache and an empty store."""
    clone = locked.clone()
    for name in NAMES:
        shutil.copytree(clone.dir, clone.root / name / ".fullsend")
    shutil.rmtree(clone.dir)
    (clone.root / ".git").mkdir(exist_ok=True)
    return clone


@pytest.fixture
def publish(locked, forge):
    """A function that puts the locked project in a repository, with changes, and adds that to `repos.txt`."""
    files = locked.clone().snapshot()

    def publish(name, changes={}, host="github.com", **settings):  # noqa: B006
        kept = {path: content for path, content in (files | changes).items() if content is not None}
        listing = publish.user.root / "repos.txt"
        listing.write_text(f"{listing.read_text() if listing.exists() else ''}https://{host}/{name}\n")
        return forge.repo(name, host, **settings).commit(kept)

    publish.user = locked.sibling()
    shutil.rmtree(publish.user.dir, ignore_errors=True)
    return publish


def states(result):
    return {each["project"]: each["state"] for each in result.json["projects"]}
