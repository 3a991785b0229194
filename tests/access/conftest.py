import shutil

import pytest

from tests.reports.history import commit_all
from tests.support import config, harness


def summary(project, *arguments):
    """The lines of the access summary, and whether `--fail-on access` fails."""
    text = project.run("diff", "--stat", *arguments).stdout
    lines = [line.strip() for line in text.partition("\n\n")[0].splitlines()[1:]] if text.startswith("Access") else []
    widens = any(line.startswith(("more: ", "changed: ")) for line in lines)
    project.run("diff", "--stat", "--fail-on", "access", *arguments, expect=int(widens))
    return lines


@pytest.fixture
def edit_agent(project):
    """Commit one version of a local agent, write another, and return the summary's lines about it."""

    def write(version):
        files = {name: text for name, text in version.items() if "." in name}
        fields = {"agent": "a.md", "role": "triage"} | {name: version[name] for name in version.keys() - files}
        project.write({"harness/a.yaml": harness(**fields), **files})

    def edit(before, after):
        project.write({"config.yaml": config({"a": "harness/a.yaml"}), "a.md": "Help.\n"})
        write(before)
        commit_all(project)
        write(before | after)
        return summary(project)[1:]

    return edit


@pytest.fixture
def edit_skill(forge, project):
    """Commit one version of a remote skill or plugin, lock another, and return the summary's lines about it."""

    def publish(files):
        forge.repo("acme/kit").commit({f"maps/{path}": content for path, content in files.items()})
        project.run("lock", "--update")

    def edit(before, after):
        shutil.rmtree(project.dir)
        key = "plugins" if ".claude-plugin/plugin.json" in before else "skills"
        (project.root / "sendlock.yaml").write_text(f"{key}: [acme/kit/maps@main]\n")
        publish(before)
        commit_all(project)
        publish(after)
        return summary(project)[1:]

    return edit
