"""Short ways to write an agent, lock it and read what came of that."""

import json
import tomllib

import yaml

from tests.support import file_hash, harness

LOCKS = ("sendlock.lock", "lock.yaml")
WRONG_PIN = "#sha256=" + "0" * 64
PROVIDER = "name: forge\ntype: generic\n"


def whole(**fields):
    """A harness that needs no base."""
    return harness(**{"agent": "agents/a.md", "role": "triage", **fields})


def add_agent(project, name="a", **fields):
    """With a `base`, the required fields are left to it."""
    project.write({f"harness/{name}.yaml": harness(**fields) if "base" in fields else whole(**fields)})


def publish_base(forge, files=None, /, *, repo="acme/kit", **fields):
    """A commit with `harness/base.yaml`, its agent file and `files`."""
    return forge.repo(repo).commit({"harness/base.yaml": whole(**fields), "agents/a.md": "Work.\n", **(files or {})})


def lock_bytes(project):
    return {name: (project.dir / name).read_bytes() for name in LOCKS if (project.dir / name).exists()}


def sections(project):
    return tomllib.loads(project.read("sendlock.lock"))["agents"]


def resources(project, name="a"):
    return {resource["url"]: resource for resource in sections(project)[name]["resources"]}


def dependencies(project, name="a"):
    return yaml.safe_load(project.read("lock.yaml"))["harnesses"][name]["dependencies"]


def labels(project, name="a"):
    return [dependency["field"] for dependency in dependencies(project, name)]


def url_index(project):
    return json.loads(project.read(".fullsend-cache/url-index.json"))


def is_cached(project, pinned):
    digest = pinned.rpartition("=")[2]
    return (project.dir / ".fullsend-cache/resources/sha256" / digest / "metadata.json").exists()


def unpinned(url):
    return url.partition("#")[0]


def pinned(url, content):
    return f"{url}#sha256={file_hash(content)}"


def warnings_of(project, *args):
    return project.run("lock", "--json", *args).json["problems"]


def errors_of(project, *args, env=None):
    """Lock, which must fail with a hint for each error and leave the locks alone."""
    __tracebackhide__ = True
    before = lock_bytes(project)
    problems = project.run("lock", "--json", *args, env=env, expect=1).json["problems"]
    errors = [problem for problem in problems if problem["severity"] == "error"]
    assert lock_bytes(project) == before
    assert errors and all(problem["hint"] for problem in errors)
    return errors


def error_of(project, *args, env=None):
    __tracebackhide__ = True
    errors = errors_of(project, *args, env=env)
    assert len(errors) == 1, errors
    return errors[0]


def place(problem):
    return problem["code"], problem["file"], problem["line"], problem["field"]
