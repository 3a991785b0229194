"""`--exclusive` and `--strict`, as CI runners use them."""

import pytest

from tests.installer.helpers import REVIEW, as_tree, manifest, put, refused, tree, under
from tests.support import Executable, Symlink, codes, skill

EXCLUSIVE = ("install", "--user", "--exclusive", "--target")
ELSEWHERE = {
    ".claude/agents/mine.md": "Mine.\n",
    ".agents/skills/a/SKILL.md": "A.\n",
    ".vibe/skills/b/SKILL.md": "B.\n",
}


def test_the_chosen_tools_tree_is_replaced_even_by_an_empty_one(project, kit):
    leftovers = {"old/SKILL.md": "Old.\n", "deploy/SKILL.md": "Mine.\n", "deploy/more.md": "", ".hidden": ""}
    put(project, under("~", ELSEWHERE | under(".claude/skills", leftovers | {"link": Symlink("../../.vibe")})))
    manifest(project, "acme/kit/skills/deploy")
    project.run(*EXCLUSIVE, "claude")
    assert tree(project.home) == as_tree(ELSEWHERE | {".claude/skills/deploy/SKILL.md": skill("deploy")})
    put(project, {"sendlock.yaml": None})
    assert [problem["code"] for problem in refused(project, *EXCLUSIVE, "claude")] == ["no-project"]
    manifest(project)
    project.run(*EXCLUSIVE, "claude")
    assert list((project.home / ".claude/skills").iterdir()) == []
    assert tree(project.home) == as_tree(ELSEWHERE)


def test_a_link_a_shared_tree_and_a_tree_that_holds_a_source_are_refused(project):
    put(project, under("~", ELSEWHERE | {".claude/skills": Symlink("../.agents/skills")}))
    manifest(project, str(project.home / ".vibe/skills/b"))
    for target, code in {"claude": "symlink", "codex": "overlap", "vibe": "overlap"}.items():
        assert [problem["code"] for problem in refused(project, *EXCLUSIVE, target)] == [code]
    assert set(codes(project.run("install", "--user", "--exclusive", "--json", expect=2))) == {"usage"}


@pytest.mark.parametrize("source", ["acme/kit/skills/*", "acme/kit/skills/review"])
def test_a_local_file_wins_over_a_sources_file_at_the_same_path(project, kit, source):
    local = {"SKILL.md": skill("review", "Ours.\n"), "ours.md": "More.\n"}
    put(project, under("skills/review", local))
    manifest(project, source, "./skills/*")
    project.run("lock")
    project.run(*EXCLUSIVE, "opencode", "--frozen")
    assert tree(project.home / ".config/opencode/skills/review") == as_tree(REVIEW | local)
    project.run("verify")


def test_a_tree_that_holds_the_project_is_refused(project):
    put(project, {"~/.claude/skills/sendlock.yaml": "skills: []\n"})
    (problem,) = refused(project, *EXCLUSIVE, "claude", cwd=project.home / ".claude/skills")
    assert problem["code"] == "overlap"


def _files(number):
    return {f"f{index}.md": "" for index in range(number - 1)}


def _bytes(number):
    return {"big.md": "x" * (number - len(skill("s")))}


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        (_files(64), None),
        (_files(65), "there are 65 files"),
        (_bytes(1 << 20), None),
        (_bytes((1 << 20) + 1), "there are 1,048,577 bytes"),
        ({"go.sh": Executable("")}, "go.sh is executable"),
        ({"latin.md": b"caf\xe9"}, "latin.md is not UTF-8"),
        ({"a b.md": ""}, "a b.md is not a simple path"),
        ({"é.md": ""}, "é.md is not a simple path"),
        ({"-rf": ""}, "-rf is not a simple path"),
        ({"copy.md": Symlink("SKILL.md")}, "copy.md is a link"),
    ],
)
def test_strict_admits_only_a_little_plain_text(project, files, fault):
    put(project, under("s", {"SKILL.md": skill("s"), **files}) | {"~/.claude/skills/old/SKILL.md": ""})
    manifest(project, "./s")
    if fault:
        (problem,) = refused(project, *EXCLUSIVE, "claude", "--strict")
        assert fault in problem["message"]
    else:
        project.run(*EXCLUSIVE, "claude", "--strict")
        assert tree(project.home / ".claude/skills") == as_tree(under("s", {"SKILL.md": skill("s"), **files}))
