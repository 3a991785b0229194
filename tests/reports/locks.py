"""Locks of any shape, written directly. The commands that read only the lock need no origin."""

from lockfiles import native
from lockfiles.model import Edge, Lock, Resource, Section

COMMIT = "c0ffee1" + "0" * 33


def url_of(name):
    return f"https://github.com/acme/kit/tree/{COMMIT}/skills/{name}"


def edges(field, names):
    return tuple(Edge(f"{field}[{index}]", url_of(name)) for index, name in enumerate(names))


def agent(name, roots, needs):
    """`needs` gives the dependencies of every skill that the agent locks."""
    resources = (
        Resource(url_of(skill), "skill", "a" * 64, COMMIT, (), edges("dependencies", needed))
        for skill, needed in needs.items()
    )
    return Section("agents", name, f"harness/{name}.yaml", edges("skills", roots), tuple(sorted(resources)))


def one_file(name, field, url):
    return Section("agents", name, "harness/a.yaml", (Edge(field, url),), (Resource(url, "file", "a" * 64),))


def write_lock(project, *sections):
    project.write({"sendlock.lock": native.dumps(Lock.of(sections))})


def ladder(rungs):
    """Each of two skills needs both of the next two, so 2**rungs chains lead to `end`."""
    levels = [[f"l{level}", f"r{level}"] for level in range(rungs)] + [["end"], []]
    return agent("deep", levels[0], {name: levels[n + 1] for n in range(rungs + 1) for name in levels[n]})
