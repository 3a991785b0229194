import tomllib

import pytest
import yaml

from lockfiles import native
from tests.support import skill


class SkillsProject:
    """A checkout with a sendlock.yaml and no .fullsend."""

    def __init__(self, project):
        self.project = project
        self.run = project.run
        if project.dir.exists():
            project.write({".": None})

    def write(self, files):
        self.project.write({f"../{path}": content for path, content in files.items()})

    def list(self, *skills, **fields):
        self.write({"sendlock.yaml": yaml.safe_dump({"skills": list(skills), **fields}, sort_keys=False)})

    def lock(self, *skills, **fields):
        self.list(*skills, **fields)
        return self.run("lock")

    def errors(self, *args):
        problems = self.run(*args or ["lock"], "--json", expect=1).json["problems"]
        return [problem for problem in problems if problem["severity"] == "error"]

    def clone(self, **options):
        return SkillsProject(self.project.clone(**options))

    @property
    def text(self):
        return self.project.read("../sendlock.lock")

    @property
    def sections(self):
        return {group: found for group, found in tomllib.loads(self.text).items() if isinstance(found, dict)}

    @property
    def versions(self):
        """The ref of each locked resource, by the last part of its path."""
        lock = self.project.root / "sendlock.lock"
        urls = {resource.url for section in native.loads(lock.read_text()).sections for resource in section.resources}
        found = sorted((url.rpartition("/")[2], url.split("/")[6 if "/tree/" in url else 5]) for url in urls)
        assert len(dict(found)) == len(found), found
        return dict(found)


@pytest.fixture
def skills(project):
    return SkillsProject(project)


@pytest.fixture
def release(forge):
    """Commit and tag `skills/NAME` in acme/NAME."""
    repos = {}

    def release(name, tag, *dependencies, owner="acme"):
        repo = repos[name] = repos.get(name) or forge.repo(f"{owner}/{name}")
        commit = repo.commit({f"skills/{name}/SKILL.md": skill(name, f"{tag}\n", dependencies=list(dependencies))})
        repo.tag(tag, commit)
        return commit

    return release


def source(name, version="", owner="acme"):
    return f"{owner}/{name}/skills/{name}" + (f"@{version}" if version else "")
