"""What the Action installs. The step itself needs a package index, so `benchmarks/cases/action.py` runs it."""

import re
import tomllib
from importlib.metadata import requires

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.project import SOURCE_ROOT

PYPROJECT = tomllib.loads((SOURCE_ROOT / "pyproject.toml").read_text())
STEPS = {step["id"]: step for step in yaml.safe_load((SOURCE_ROOT / "action.yml").read_text())["runs"]["steps"]}
LINES = (SOURCE_ROOT / "action-requirements.txt").read_text().replace("\\\n", "").splitlines()
PINS = {pin.name: pin for pin in (Requirement(line.partition("--hash")[0]) for line in LINES)}
REGENERATE = "regenerate action-requirements.txt, as CONTRIBUTING.md says"


def test_each_line_is_one_version_with_its_hashes():
    pinned = r"[\w-]+==[\w.]+( ; [\w <>=!.']+)?( +--hash=sha256:[0-9a-f]{64})+"
    assert [line for line in LINES if not re.fullmatch(pinned, line)] == []


def test_the_pins_satisfy_the_project():
    project = PYPROJECT["project"]
    for wanted in map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["cel"]]):
        name = canonicalize_name(wanted.name)
        assert name in PINS, REGENERATE
        (exact,) = PINS[name].specifier
        assert exact.version in wanted.specifier, REGENERATE


def test_what_a_pinned_library_needs_is_pinned_too():
    present = (name for name, pin in PINS.items() if not pin.marker)
    needed = (Requirement(text) for name in present for text in requires(name) or ())
    assert {canonicalize_name(each.name) for each in needed if not each.marker} <= PINS.keys(), REGENERATE


def test_the_step_demands_hashes_and_copies_each_package_of_the_wheel():
    packages = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert "--require-hashes" in STEPS["install"]["run"]
    assert f"/{{{','.join(packages)}}} " in STEPS["install"]["run"]


def test_other_actions_are_pinned_by_commit():
    used = [step["uses"] for step in STEPS.values() if "uses" in step]
    assert used
    assert [name for name in used if not re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", name)] == []
