"""CI files that run fullsend, and the two repositories that its releases are in."""

from .texts import harness, skill

WORKFLOW = "../.github/workflows/fullsend.yaml"
REUSABLE = "fullsend-ai/fullsend/.github/workflows/reusable-dispatch.yml"
STOCK = ("triage", "code", "review", "fix", "retro", "prioritize")


def reusable(ref, **inputs):
    """The file that calls fullsend's reusable workflow. `ref` may end in a comment."""
    given = "".join(f"      {name}: {value}\n" for name, value in inputs.items())
    return {WORKFLOW: f"on: issues\njobs:\n  dispatch:\n    uses: {REUSABLE}@{ref}\n    with:\n{given}"}


def action(inputs):
    """A workflow of the project's own, with fullsend's action as a step."""
    step = f"      - uses: fullsend-ai/fullsend@v0\n        with: {{{inputs}}}\n"
    return {WORKFLOW: f"on: issues\njobs:\n  agent:\n    steps:\n      - run: make\n{step}"}


def publish_release(forge, tag, **fields):
    """Release fullsend and its agents, and move `v0`. Returns both commits. `fields` go into each harness."""
    files = {"scripts/lib/common.sh": f"# {tag}\n", "env/cloud.env": "A=1\n", "policies/base.yaml": "version: 1\n"}
    files["skills/look/SKILL.md"] = skill("look")
    for name in STOCK:
        files |= {f"agents/{name}.md": f"{name} of {tag}\n", f"scripts/pre-{name}.sh": "true\n"}
        files[f"harness/{name}.yaml"] = harness(
            agent=f"agents/{name}.md",
            role=name,
            policy="policies/base.yaml",
            pre_script=f"scripts/pre-{name}.sh",
            skills=["skills/look"],
            host_files=[{"src": "env/cloud.env", "dest": "/tmp/cloud.env"}],
            allowed_remote_resources=None,
            **fields,
        )
    commits = (
        forge.repo("fullsend-ai/fullsend").commit({"VERSION": tag}),
        forge.repo("fullsend-ai/agents").commit(files),
    )
    for commit in commits:
        commit.repo.tag(tag, commit, annotated=True)
        commit.repo.tag("v0", commit)
    return commits
