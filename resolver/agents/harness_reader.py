"""Parsing a harness file into a layer."""

from collections.abc import Callable, Mapping
from typing import Any

from lockfiles.model import FORGES
from resolver.agents.harness import (
    CONDITIONAL_KEYS,
    OVERLAY_KEYS,
    WORKFLOW_KEYS,
    ApiServer,
    Block,
    HostFile,
    Layer,
    Overlay,
    Plugin,
)
from resolver.manifest.entries import Origin, Setting, read_skill_entry
from resolver.problems import Problems, error
from resolver.yamltext.fields import Field, Fields

_Readers = Mapping[str, Callable[[Field], Any]]
_TEXTS = "agent doc description role slug image policy model effort pre_script post_script agent_input trigger"
_VALUES: _Readers = {
    **dict.fromkeys(_TEXTS.split(), Field.text),
    **dict.fromkeys(("timeout_minutes", "sandbox_timeout_seconds"), Field.integer),
    "readonly_repo": Field.flag,
    **dict.fromkeys(WORKFLOW_KEYS, lambda field: field.text_map() if field.is_mapping else {"source": field.text()}),
    "security": lambda field: {key: value.plain() for key, value in field.mapping().items()},
}
_LOOP: _Readers = {
    **dict.fromkeys(("script", "schema", "feedback_mode", "preflight_check"), Field.text),
    "max_iterations": Field.integer,
}
_OWN: _Readers = {
    "allow_runtime_fetch": Field.flag,
    "max_runtime_fetches": Field.integer,
    "schema_version": Field.number,
}
_STRUCTURE = ("base", "forge", "overlays", "allowed_remote_resources")
_TOP_LEVEL = dict.fromkeys(
    (*_VALUES, *CONDITIONAL_KEYS, *_OWN, *_STRUCTURE, "plugins", "api_servers", "privilege_levels")
)


def parse_layer(data: bytes, origin: Origin, file: str) -> Layer:
    """Parse a harness, checking only types. A base may be incomplete, so values are checked after composing."""
    return read_layer(Field.parse(data, file), origin)


def read_layer(root: Field, origin: Origin) -> Layer:
    fields = root.mapping(_TOP_LEVEL)
    reader = _Reader(origin)
    top = reader.block(fields)
    base, forge, overlays, allowed = None, {}, [], []
    with reader.problems:
        base = reader.text(fields["base"]) if fields["base"].text() else None
    with reader.problems:
        forge = {name: reader.forge(name, block) for name, block in fields["forge"].mapping().items()}
    with reader.problems:
        overlays = [reader.overlay(item) for item in fields["overlays"].items()]
        if forge and overlays:
            hint = 'turn each forge block into an overlay with `when: runtime.forge == "NAME"`'
            raise error(
                "invalid-harness", "forge and overlays cannot coexist in one file", fields["forge"].at, hint=hint
            )
    with reader.problems:
        allowed = [*reader.texts(fields["allowed_remote_resources"])]
    own = {}
    with reader.problems:
        own = {key: Setting(read(fields[key]), fields[key].at, origin) for key, read in _OWN.items() if fields.get(key)}
        if (version := own.get("schema_version")) and (version.value != 1 or isinstance(version.value, float)):
            why = (
                "is not supported" if type(version.value) is int and version.value > 1 else "must be a positive integer"
            )
            raise error("invalid-harness", f"schema_version {version.value} {why}", version.at, hint="use version 1")
    reader.problems.raise_errors()
    return Layer(origin, root.at.file, top, base, forge, tuple(overlays), own, tuple(allowed), tuple(root.unknown))


class _Reader:
    """Reads the blocks of one file, going on after a bad field."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.problems = Problems()

    def text(self, field: Field) -> Setting[str]:
        return Setting(field.text(), field.at, self.origin)

    def texts(self, field: Field) -> tuple[Setting[str], ...]:
        return tuple(map(self.text, field.items()))

    def forge(self, name: str, field: Field) -> Setting[Block]:
        if name not in FORGES:
            message = f'forge: unrecognized key "{name}"'
            raise error("invalid-harness", message, field.at, hint=f"use one of {', '.join(FORGES)}")
        return Setting(self.block(field.mapping(CONDITIONAL_KEYS)), field.at, self.origin)

    def overlay(self, field: Field) -> Overlay:
        fields = field.mapping(OVERLAY_KEYS)
        when = fields["when"]
        if not when.text().strip():
            raise error("invalid-harness", f"{when.at.field} is required", when.at, hint="add a CEL condition")
        return Overlay(Setting(when.text().strip(), when.at, self.origin), self.block(fields))

    def block(self, fields: Fields) -> Block:
        values: dict[str, Setting[Any]] = {}
        maps: dict[str, Mapping[str, Setting[str]]] = {}
        lists: dict[str, Any] = {}
        for key, field in fields.items():
            with self.problems:
                if field:
                    self._member(key, field, values, maps, lists)
        if self.origin.root:
            # An upstream harness cannot know which folder of ours to hand to the agent.
            values.pop("agent_input", None)
        return Block(values, maps, **lists)

    def _member(
        self, key: str, field: Field, values: dict[str, Any], maps: dict[str, Any], lists: dict[str, Any]
    ) -> None:
        if key in _VALUES:
            value = _VALUES[key](field)
            if value or key in ("readonly_repo", "security"):
                values[key] = Setting(value, field.at, self.origin)
        elif key == "validation_loop":
            values[key] = Setting(True, field.at, self.origin)
            for name, member in field.mapping(_LOOP).items():
                if value := _LOOP[name](member):
                    values[f"{key}.{name}"] = Setting(value, member.at, self.origin)
        elif key == "env":
            for name, member in field.mapping(("runner", "sandbox")).items():
                maps[f"env.{name}"] = self._text_map(member)
        elif key in ("runner_env", "privilege_levels"):
            maps[key] = self._text_map(field)
        elif key == "providers":
            lists[key] = self.texts(field)
        elif key == "openshell":
            lists["profiles"] = self.texts(field.mapping(("profiles",))["profiles"])
        elif key == "skills":
            lists[key] = tuple(read_skill_entry(item, self.origin) for item in field.items())
        elif key in ("plugins", "host_files", "api_servers"):
            read = {"plugins": self._plugin, "host_files": self._host_file, "api_servers": self._api_server}[key]
            lists[key] = tuple(map(read, field.items()))

    def _text_map(self, field: Field) -> dict[str, Setting[str]]:
        return {key: self.text(value) for key, value in field.mapping().items()}

    def _plugin(self, field: Field) -> Plugin:
        if not field.is_mapping:
            return Plugin(self.text(field), {}, None)
        fields = field.mapping()
        pi = fields["pi"].mapping()
        if unknown := (fields.keys() - {"path", "env", "pi"}) or (pi.keys() - {"args"}):
            message = f'plugin entry has unknown key "{min(unknown)}"'
            raise error("invalid-harness", message, field.at, hint="use only path, env and pi.args")
        path = Setting(fields["path"].text(), field.at, self.origin)
        return Plugin(path, fields["env"].text_map(), pi["args"].texts() if fields["pi"] else None)

    def _host_file(self, field: Field) -> HostFile:
        fields = field.mapping(HostFile._fields)
        return HostFile(
            self.text(fields["src"]), self.text(fields["dest"]), fields["expand"].flag(), fields["optional"].flag()
        )

    def _api_server(self, field: Field) -> ApiServer:
        fields = field.mapping(ApiServer._fields)
        return ApiServer(
            fields["name"].text(), self.text(fields["script"]), fields["port"].integer(), fields["env"].text_map()
        )
