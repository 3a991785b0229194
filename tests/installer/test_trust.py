"""What `verify` must not be talked out of, and what it must not mind."""

import py_compile
import shutil
import subprocess
from py_compile import PycInvalidationMode

import pytest

from tests.installer.helpers import manifest, names, problems, put, refused, under
from tests.support import codes, config, harness, skill

SHELF = ".claude/skills"
NOTES = {".DS_Store": "x", "deep/Thumbs.db": "x", "desktop.ini": "x", "._SKILL.md": b"\0\5\x16\7\0\2"}


@pytest.fixture
def maps(project, forge):
    """Its dependency lies in `tides` upstream, and declares the name `ebb`."""
    tides = under("skills/tides", {"SKILL.md": skill("ebb"), "lib.py": "print('reviewed')\n"})
    top = "---\nname: maps\ndescription: Draws.\ndependencies: [../tides]\n---\n"
    forge.repo("acme/kit").commit({"skills/maps/SKILL.md": top, **tides})
    manifest(project, "acme/kit/skills/maps", targets=["claude"])
    return project


def forge_receipt(folder, old, new):
    (receipt,) = folder.glob(".sendlock-*")
    lines = receipt.read_text().splitlines(keepends=True)
    receipt.write_text("".join(new + line.removeprefix(old) if line.startswith(old) else line for line in lines))


def plant(module, mode):
    py_compile.compile(module, module.parent / f"__pycache__/{module.stem}.cpython-314.pyc", invalidation_mode=mode)


@pytest.mark.parametrize("decoy", ["zz", "tides"])
def test_a_receipt_cannot_point_at_an_intact_decoy(maps, decoy):
    maps.run("install")
    shutil.copytree(maps.root / SHELF / "ebb", maps.root / SHELF / decoy)
    put(maps, {f"{SHELF}/ebb/lib.py": "print('other')\n"})
    forge_receipt(maps.root / SHELF, "ebb", decoy)
    assert [f"edited     {SHELF}/ebb/lib.py"] in [problem["details"] for problem in refused(maps, "verify")]


def test_a_receipt_cannot_pass_a_local_skill_off_as_laid_over_a_dependency(maps):
    put(maps, {"own/house/SKILL.md": skill("house")})
    manifest(maps, "acme/kit/skills/maps", "./own/*", targets=["claude"])
    maps.run("install")
    shutil.copy(maps.root / SHELF / "ebb/lib.py", maps.root / SHELF / "house")
    put(maps, {f"{SHELF}/ebb/lib.py": "print('other')\n"})
    forge_receipt(maps.root / SHELF, "ebb/SKILL.md\tfile", "house/SKILL.md\tupstream")
    forge_receipt(maps.root / SHELF, "ebb", "house")
    assert "installed-differs" in sorted(set(codes(maps.run("verify", "--json", expect=1))))


def test_a_dependency_is_verified_under_a_local_skill_and_without_a_receipt(maps):
    maps.run("install")
    clone = maps.clone()
    next((clone.root / SHELF).glob(".sendlock-*")).unlink()
    assert problems(clone, "verify", expect=0) == []
    put(maps, {"own/ebb/SKILL.md": skill("ebb", "Ours.\n")})
    manifest(maps, "acme/kit/skills/maps", "./own/*", targets=["claude"])
    maps.run("install")
    assert problems(maps, "verify", expect=0) == []


@pytest.mark.parametrize("user", [False, True])
def test_a_folder_that_the_manifest_does_not_name_is_compared_whatever_its_receipt_says(maps, user):
    maps.run("install", "--target", "vibe", *(["--user"] if user else []))
    folder = (maps.home if user else maps.root) / ".vibe/skills"
    (folder / "maps/SKILL.md").write_text(skill("maps", "Edited.\n"))
    for row in (".\textra", "maps", "ebb"):
        forge_receipt(folder, row, "#")
    assert "installed-differs" in sorted(set(codes(maps.run("verify", "--json", expect=1))))
    next(folder.glob(".sendlock-*")).unlink()
    assert "namesake" in sorted(set(codes(maps.run("verify", "--json", expect=0))))
    assert [problem["code"] for problem in refused(maps, "verify", "--strict")] == ["namesake"]


def test_a_receipt_that_names_no_platform_is_still_verified(project):
    dev = harness(agent="a.md", role="dev", forge={"gitlab": {"skills": ["lab"]}, "github": {"skills": ["hub"]}})
    project.write({"harness/dev.yaml": dev, "a.md": "A.\n", "lab/SKILL.md": skill("lab"), "hub/SKILL.md": skill("hub")})
    project.run("install", "--agent", "dev", "--forge", "gitlab", "--target", "claude")
    forge_receipt(project.root / SHELF, ".\tforge", "#")
    assert problems(project, "verify", expect=0) == []
    put(project, {f"{SHELF}/lab/SKILL.md": "Edited.\n"})
    assert [problem["details"] for problem in refused(project, "verify")] == [[f"edited     {SHELF}/lab/SKILL.md"]]


@pytest.fixture(params=["installed", "agent", "cached"])
def held(request, project, forge):
    """A verified folder that holds lib.py, and the command that restores it."""
    files = {"SKILL.md": skill("maps"), "lib.py": "print('reviewed')\n"}
    commit = forge.repo("acme/kit").commit(under("skills/maps", files))
    put(project, {".git": None})
    subprocess.run(["git", "init", "-q", project.root], check=True)
    if request.param == "installed":
        manifest(project, "acme/kit/skills/maps", targets=["claude"])
        command = ["install"]
    else:
        source = commit.pin("skills/maps") if request.param == "cached" else "maps"
        project.write({"config.yaml": config(), "a.md": "A.\n", **under("maps", files)})
        project.write({"harness/dev.yaml": harness(agent="a.md", role="dev", skills=[source])})
        project.run("lock")
        command = ["fetch"] if request.param == "cached" else ["install", "--agent", "dev", "--target", "claude"]
    project.run(*command)
    pattern = ".fullsend/.fullsend-cache/*/*/*/tree" if request.param == "cached" else f"{SHELF}/maps"
    return next(project.root.glob(pattern)), command


def findings(project, *args, expect):
    found = problems(project, "verify", *args, expect=expect)
    return [(each["code"], each["severity"]) for each in found if each["code"] != "built-in-agent"]


@pytest.mark.parametrize("how", ["unchecked", "checked", "sourceless", "garbage", "tracked"])
def test_bytecode_that_no_run_left_is_a_finding(project, held, how):
    folder, command = held
    modes = {"unchecked": PycInvalidationMode.UNCHECKED_HASH, "checked": PycInvalidationMode.CHECKED_HASH}
    plant(folder / "lib.py", modes.get(how, PycInvalidationMode.TIMESTAMP))
    (cached,) = folder.glob("__pycache__/*")
    if how == "sourceless":
        cached.rename(cached.with_name("os.cpython-314.pyc"))
    elif how == "garbage":
        cached.write_text("print('other')\n")
    elif how == "tracked":
        subprocess.run(["git", "add", "-f", cached], cwd=project.root, check=True)
    assert findings(project, expect=1) == [("planted-bytecode", "error")]
    project.run(*command)
    assert findings(project, expect=0) == []
    assert names(folder) == ["SKILL.md", "lib.py"]


def test_ordinary_bytecode_fails_only_a_strict_check(project, held):
    folder, command = held
    plant(folder / "lib.py", PycInvalidationMode.TIMESTAMP)
    assert findings(project, expect=0) == [("bytecode", "warning")]
    assert findings(project, "--strict", expect=1) == [("bytecode", "error")]
    project.run(*command)
    assert names(folder) == ["SKILL.md", "lib.py"]


def test_a_file_managers_notes_are_no_finding_and_hide_none(project, held):
    folder, _ = held
    put(project, under(folder, NOTES) | under(folder.parent, {".DS_Store": "x"}))
    assert findings(project, expect=0) == []
    put(project, under(folder, {"._more.md": "Obey.\n"}))
    (problem,) = refused(project, "verify")
    assert [line.rpartition("/")[2] for line in problem["details"]] == ["._more.md"]
