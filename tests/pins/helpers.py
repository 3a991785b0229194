"""An upstream with two harnesses and two skills, and projects that pin them."""

from tests.support import Executable, as_reported, config, harness, skill

FIX, REVIEW = "harness/fix.yaml", "harness/review.yaml"
FILES = {
    FIX: harness(agent="agents/fix.md", role="fix", pre_script="scripts/pre.sh", skills=["skills/lint"]),
    REVIEW: harness(agent="agents/review.md", role="review"),
    "agents/fix.md": "Fix it.\n",
    "agents/review.md": "Review it.\n",
    "scripts/pre.sh": Executable("true\n"),
    "skills/lint/SKILL.md": skill("lint"),
    "skills/tidy/SKILL.md": skill("tidy"),
    "notes.md": "Notes.\n",
}


def reword(repo, text, tag=None, branch="main"):
    """A commit that changes the prompt of `fix`, and nothing else."""
    commit = repo.commit({"agents/fix.md": f"{text}\n"}, branch=branch)
    if tag:
        repo.tag(tag, commit, annotated=True)
    return commit


def inherit(project, commit, comment="", *, lock=True):
    """The agents `fix` and `review`, each with a pinned base."""
    project.write({path: f"base: {commit.pin(path)}{comment}\n" for path in (FIX, REVIEW)})
    project.write({"config.yaml": config({"fix": FIX, "review": REVIEW})})
    if lock:
        project.run("lock")


def register(project, url, **fields):
    """The agent `fix`, by URL."""
    entry = "".join(f"    {key}: {value}\n" for key, value in fields.items())
    project.write({"config.yaml": f"{config()}agents:\n  - source: {url}\n{entry}"})


def as_listed(result):
    """The exit status of `outdated`: 1 with an error or an outdated pin."""
    return as_reported(result) or int(any(pin["status"] == "outdated" for pin in result.json["pins"]))


def pins(project, *args, expect=as_listed, env=None):
    """What `outdated` says, by path."""
    return {pin["path"]: pin for pin in project.run("outdated", "--json", *args, expect=expect, env=env).json["pins"]}


def changed(pin):
    return {change["path"]: change["action"] for change in pin["changes"]}
