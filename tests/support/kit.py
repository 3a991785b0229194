"""An upstream repository, and an agent named `mine` that builds on it."""

import json
import stat

import yaml

from tests.support import Executable, as_reported, config, harness, skill


def persona(name, extra=""):
    return f"---\nname: {name}\ndescription: Looks at {name}.\n{extra}---\nLook.\n"


FILES = {
    "harness/base.yaml": """\
agent: agents/base.md
role: review
model: opus
policy: policies/base.yaml
pre_script: scripts/pre.sh
skills:
  - skills/pr-review
  - skills/labels/github
env:
  runner:
    LEVEL: low
""",
    "harness/platforms.yaml": """\
agent: agents/base.md
role: review
policy: policies/base.yaml
forge:
  github:
    skills: [skills/labels/github]
  gitlab:
    skills: [skills/other]
""",
    "agents/base.md": "Review.\n",
    "policies/base.yaml": "version: 1\n",
    "scripts/pre.sh": "true\n",
    "scripts/tool.sh": Executable("true\n"),
    "scripts/lib/shared.sh": "true\n",
    "skills/pr-review/SKILL.md": skill("pr-review"),
    "skills/pr-review/run.sh": Executable("old\n"),
    "skills/pr-review/sub-agents/security.md": persona("security"),
    "skills/pr-review/sub-agents/style.md": persona("style"),
    "skills/labels/github/SKILL.md": skill("issue-labels"),
    "skills/other/SKILL.md": skill("other"),
    "skills/other/notes.md": "Notes.\n",
    "elsewhere/other/SKILL.md": skill("other", "Differently.\n"),
    "personas/security.md": persona("security", "role: stricter\n"),
    "plugins/tool/plugin.json": "{}\n",
}
FILE = ".fullsend/mine.yaml"


class Agent:
    def __init__(self, project, kit):
        self.project, self.kit = project, kit
        self.out = project.root / "out"

    def write(self, files=None, /, **fields):
        """The harness has `fields` in the order given, from line 2."""
        fields = {"base": self.kit.pin("harness/base.yaml"), **fields, "allowed_remote_resources": None} | fields
        texts = {"config.yaml": config({"mine": "mine.yaml"}), "mine.yaml": harness(**fields)}
        self.project.write(texts | (files or {}))
        return self

    def patch(self, overrides, files=None):
        return self.write(files, skills=[{"skills/pr-review": overrides}])

    def build(self, *flags, expect=0):
        self.project.run("lock", "--json", expect=as_reported)
        return self.project.run("build", "mine", "--out", "out", "--json", *flags, expect=expect).json

    def lint(self, *flags, expect=as_reported, env=None):
        return self.project.run("lint", "--json", *flags, expect=expect, env=env).json["problems"]

    def codes(self, *flags, **settings):
        return [(problem["severity"], problem["code"]) for problem in self.lint(*flags, **settings)]

    def read(self, path):
        return (self.out / path).read_text(encoding="utf-8")

    def mode(self, path):
        return stat.S_IMODE((self.out / path).stat().st_mode)

    @property
    def harness(self):
        return yaml.safe_load(self.read("harness.yaml"))

    @property
    def personas(self):
        return json.loads(self.read("personas.json"))


def tree(folder):
    return {
        path.relative_to(folder).as_posix(): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }
