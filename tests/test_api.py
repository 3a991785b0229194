"""`import sendlock` gives the public names, with their types."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import resolver
import sendlock


def python(project, *args):
    done = subprocess.run([sys.executable, *args], env=project.environ(), capture_output=True, text=True, check=True)
    return done.stdout


def test_both_packages_give_the_same_objects():
    assert {"Project", "SendlockError", "lock"} < set(sendlock.__all__)
    assert dir(sendlock) == sorted(resolver.__all__)
    assert [name for name in sendlock.__all__ if getattr(sendlock, name) is not getattr(resolver, name)] == []


def test_type_checkers_see_each_name_in_its_home():
    source = ast.parse(Path(resolver.__file__).read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(source) if isinstance(node, ast.ImportFrom)]
    seen = {alias.asname: node.module for node in imports for alias in node.names}
    assert seen == {name: getattr(sendlock, name).__module__ for name in sendlock.__all__}


def test_an_inner_package_is_not_forwarded():
    with pytest.raises(AttributeError, match="sendlock has no attribute 'cli'"):
        _ = sendlock.cli


def test_importing_the_api_loads_no_command(project):
    loaded = python(project, "-c", "import sys, sendlock; print(*sys.modules)").split()
    assert sorted(name for name in loaded if name.startswith(("sendlock", "resolver", "lockfiles"))) == [
        "resolver",
        "sendlock",
    ]


def test_the_package_runs_as_the_command(project):
    assert python(project, "-m", "sendlock", "--version") == f"sendlock {sendlock.__version__}\n"
