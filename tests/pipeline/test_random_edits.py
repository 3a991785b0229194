"""Whatever is edited, and in whatever order, the incremental result is the one from scratch."""

import json

from hypothesis import given
from hypothesis import strategies as st

from tests.support import as_reported, config, harness, skill
from tests.support.world import ALLOWED, ENTRIES, LOCKS, URL_INDEX, locks_of

NAMES = st.sampled_from(["a", "b", "c"])
SKILLS = st.lists(st.sampled_from(["review", "notes", "style@main", "local"]), unique=True, max_size=3)
REMOTE_BASES = [None, "commit", "main"]
HARNESS = st.tuples(st.just("harness"), NAMES, st.sampled_from([*REMOTE_BASES, "local", "local"]), SKILLS)
EDITS = st.one_of(
    HARNESS,
    st.tuples(st.just("base"), st.sampled_from(REMOTE_BASES), SKILLS),
    st.tuples(st.just("rename_skill"), st.sampled_from(["mine", "audit", "hub"])),
    st.tuples(st.just("configure"), st.sampled_from(["plain", "wider", "narrower", "by url", "redirected"])),
    st.tuples(st.sampled_from(["comment", "remove", "lock_one"]), NAMES),
    st.tuples(st.just("lose"), st.sampled_from([*LOCKS, URL_INDEX, ".fullsend-cache"])),
    st.tuples(st.just("damage"), st.integers(0, 50)),
    st.tuples(st.just("restore"), st.sampled_from(LOCKS)),
)


class Editor:
    def __init__(self, world, project):
        self.world, self.project = world, project
        self.first_locks = {}
        self.base("commit", [])
        self.rename_skill("mine")
        self.configure("plain")

    def harness(self, name, base, skills):
        self.project.write({f"harness/{name}.yaml": self._text(base, skills)})

    def base(self, base, skills):
        self.project.write({"bases/team.yaml": self._text(base, skills)})

    def rename_skill(self, name):
        self.project.write({"skills/local/SKILL.md": skill(name)})

    def configure(self, how):
        allowed = {"wider": [*ALLOWED, "https://github.com/other/"], "narrower": ALLOWED[1:]}.get(how, ALLOWED)
        agents = {"by url": {"b": self.world.kit.pin("harness/base.yaml")}, "redirected": {"a": "bases/team.yaml"}}
        self.project.write({"config.yaml": config(agents.get(how), allowed)})

    def comment(self, name):
        if (self.project.dir / (path := f"harness/{name}.yaml")).exists():
            self.project.write({path: self.project.read(path) + "# more\n"})

    def remove(self, name):
        self.lose(f"harness/{name}.yaml")

    def lock_one(self, name):
        self.project.run("lock", name, "--json", expect=as_reported)

    def lose(self, path):
        if (self.project.dir / path).exists():
            self.project.write({path: None})

    def damage(self, choice):
        if files := sorted(path for path in (self.project.dir / ENTRIES).rglob("*") if path.is_file()):
            files[choice % len(files)].write_bytes(b"damaged")

    def restore(self, name):
        """As a careless checkout of one older file would."""
        if name in self.first_locks:
            self.project.write({name: self.first_locks[name]})

    def _text(self, base, skills):
        library, kit = self.world.library, self.world.kit
        pins = ["skills/local" if name == "local" else library.pin(*f"skills/{name}".split("@")) for name in skills]
        if base is None:
            return harness(agent="agents/own.md", role="triage", skills=pins)
        remote = kit.pin("harness/base.yaml", "main" if base == "main" else None)
        return harness(base="../bases/team.yaml" if base == "local" else remote, skills=pins)


@given(
    st.lists(HARNESS, min_size=1, max_size=3), st.lists(st.lists(EDITS, min_size=1, max_size=2), min_size=2, max_size=4)
)
def test_incremental_equals_from_scratch(world, project, start, rounds):
    editor = Editor(world, project := project.sibling())
    for edits in [start, *rounds]:
        for action, *arguments in edits:
            getattr(editor, action)(*arguments)
        scratch = project.clone()
        scratch.write(dict.fromkeys(locks_of(scratch)))

        result, expected = (each.run("lock", "--json", expect=as_reported) for each in (project, scratch))

        assert result.json["problems"] == expected.json["problems"]
        if result.json["ok"]:
            assert locks_of(project) == locks_of(scratch)
            ours, theirs = project.snapshot(), scratch.snapshot()
            keys, needed = (json.loads(files.pop(f".fullsend/{URL_INDEX}", "{}")) for files in (ours, theirs))
            assert theirs.items() <= ours.items() and needed.items() <= keys.items()
            editor.first_locks = editor.first_locks or locks_of(project)
