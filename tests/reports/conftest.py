from types import SimpleNamespace

import pytest

from tests.support import Executable, config, harness, skill


@pytest.fixture
def kit(forge, project):
    """Two agents on one base. `review` also has a skill from another repository, which depends on a second."""
    words = forge.repo("acme/skills").commit({"skills/words/SKILL.md": skill("plain-words")})
    skills = forge.repo("acme/skills").commit(
        {
            "skills/audit/SKILL.md": skill("audit", dependencies=[words.pin("skills/words")]),
            "skills/audit/refs/rules.md": "Be fair.\n",
        }
    )
    base = forge.repo("acme/agents").commit(
        {
            "harness/base.yaml": harness(
                agent="agents/base.md",
                role="triage",
                pre_script="scripts/pre.sh",
                post_script="scripts/post.sh",
                skills=["skills/common"],
                forge={"gitlab": {"policy": "policies/gitlab.yaml"}},
                allowed_remote_resources=None,
            ),
            "agents/base.md": "Read it.\nJudge it.\n",
            "policies/gitlab.yaml": "version: 1\n",
            "scripts/pre.sh": Executable("echo before\n"),
            "scripts/post.sh": Executable("echo after\n"),
            "skills/common/SKILL.md": skill("common"),
            "skills/common/refs/style.md": "Be brief.\n",
        }
    )

    def pin(base, **review):
        review.setdefault("skills", [skills.pin("skills/audit")])
        project.write(
            {
                "config.yaml": config({name: f"harness/{name}.yaml" for name in ("review", "triage")}),
                "harness/review.yaml": harness(base=base.pin("harness/base.yaml"), **review),
                "harness/triage.yaml": harness(base=base.pin("harness/base.yaml")),
            }
        )
        project.run("lock")

    pin(base)
    forge.clear_traffic()
    return SimpleNamespace(base=base, skills=skills, words=words, pin=pin)
