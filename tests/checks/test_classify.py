import pytest

from tests.support import allow_list, config, skill
from tests.support.kit import FILE, FILES

CONFIG = config({"mine": "mine.yaml"}, [*allow_list(), *allow_list("fullsend-ai")])
SCAFFOLD = "internal/scaffold/fullsend-repo/"
REVIEW = FILES["harness/base.yaml"] + (
    "slug: stock\nimage: ghcr.io/a/b@sha256:0\nvalidation_loop: {script: scripts/pre.sh, max_iterations: 2}\n"
    "host_files: [{src: '${A}', dest: /tmp/a}]\n"
)
DEFAULTS = FILES | {"harness/review.yaml": REVIEW, "harness/scribe.yaml": REVIEW}


@pytest.fixture(scope="module")
def stock(forge):
    return forge.repo("fullsend-ai/agents").commit(DEFAULTS)


def classified(agent, base, files=None, /, **fields):
    agent.write({"config.yaml": CONFIG, **(files or {})}, base=base, **fields)
    (result,) = agent.project.run("classify", "mine", "--json").json["agents"]
    return result["kind"], [(change["field"], change["effect"]) for change in result["modifications"]]


@pytest.mark.parametrize(
    ("effect", "field", "fields", "files"),
    [
        ("configured", "env.runner.LEVEL", {"env": {"runner": {"LEVEL": "high"}}}, {}),
        ("configured", "env.sandbox.NEW", {"env": {"sandbox": {"NEW": "1"}}}, {}),
        ("configured", "skills", {"skills": ["s"]}, {"s/SKILL.md": skill("s")}),
        ("configured", "skills", {"skills": [{"pr-review": {"run.sh": None}}]}, {}),
        ("configured", ".agents/skills", {}, {"../.agents/skills/s/SKILL.md": skill("s")}),
        ("configured", "AGENTS.md", {}, {"../AGENTS.md": "Be kind.\n"}),
        ("configured", "customized/skills", {}, {"customized/skills/pr-review/SKILL.md": skill("pr-review")}),
        ("configured", "image", {"image": "ghcr.io/a/b:v2"}, {}),
        ("configured", "plugins", {"plugins": ["p"]}, {}),
        ("configured", "host_files", {"host_files": [{"src": "b", "dest": "/tmp/b"}]}, {}),
        ("configured", "policy", {"policy": "p.yaml"}, {}),
        ("custom", "agent", {"agent": "agents/base.md"}, {}),
        ("custom", "pre_script", {"pre_script": "scripts/pre.sh"}, {}),
        ("custom", "post_script", {"overlays": [{"when": "event.a == 1", "post_script": "a.sh"}]}, {}),
        ("custom", "slug", {"slug": "ours"}, {}),
        ("custom", "validation_loop.max_iterations", {"validation_loop": {"max_iterations": 5}}, {}),
        ("undetermined", "image", {"image": "ghcr.io/ours/b:v2"}, {}),
        ("undetermined", "model", {"model": "haiku"}, {}),
        ("undetermined", "model", {}, {"config.yaml": CONFIG + "  model: haiku\n"}),
        ("undetermined", "providers", {"providers": ["a"]}, {}),
        ("undetermined", "host_files", {"host_files": [{"src": "b", "dest": "/tmp/a"}]}, {}),
    ],
)
def test_modification(agent, stock, effect, field, fields, files):
    kind = "custom-on-default" if effect == "custom" else "configured-default"
    assert classified(agent, stock.pin("harness/review.yaml"), files, **fields) == (kind, [(field, effect)])
    agent.project.run("classify", "--require", "default", expect=int(effect == "custom"))


def test_restating_changes_nothing(agent, stock):
    files = {"customized/skills/.gitkeep": "", "middle.yaml": f"base: {stock.pin('harness/review.yaml')}\nslug: ours\n"}
    assert classified(agent, "middle.yaml", files)[0] == "custom-on-default"
    assert classified(agent, "middle.yaml", slug="stock", agent=stock.pin("agents/base.md")) == ("default", [])


def test_lineage(agent, forge, stock):
    older = forge.repo("fullsend-ai/fullsend").commit({SCAFFOLD + path: text for path, text in DEFAULTS.items()})
    fork = forge.repo("acme/agents").commit(
        DEFAULTS | {"harness/via.yaml": f"base: {stock.pin('harness/review.yaml')}"}
    )
    assert classified(agent, older.pin(f"{SCAFFOLD}harness/review.yaml")) == ("default", [])
    assert classified(agent, fork.pin("harness/via.yaml")) == ("default", [])
    for base in (fork.pin("harness/review.yaml"), stock.pin("harness/scribe.yaml"), "copy/review.yaml"):
        assert classified(agent, base, {"copy/review.yaml": REVIEW}) == ("custom-from-scratch", [])
        assert "no base: leads to" in agent.project.run("classify", "--require", "default", expect=1).stderr


def test_all_agents(agent, stock):
    entries = f"- {stock.pin('harness/review.yaml')}\n- {{name: retro, enabled: false}}\n- harness/broken.yaml\n"
    agent.write({"config.yaml": CONFIG + entries}, base=stock.pin("harness/review.yaml"), slug="ours", effort="low")
    result = agent.project.run("classify", expect=1)
    assert "harness/broken.yaml does not exist" in result.stderr
    assert result.stdout.splitlines() == [
        "code: default (code)",
        "fix: default (fix)",
        "mine: custom, built on a default (review)",
        f"  custom        {FILE}:2: slug: replaces the app identity",
        f"  undetermined  {FILE}:3: effort: is not among the documented extension points, nor ruled out",
        "prioritize: default (prioritize)",
        "review: default (review)",
        "triage: default (triage)",
    ]
