"""Pinning the agents' container images by digest. fullsend obeys only a harness, so the pin goes in a local one."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

from resolver.agents.bases import BaseWalk
from resolver.agents.config import BASE_FILE, TOP_FILE
from resolver.agents.config_edits import AGENTS, entry_indexes, put, register
from resolver.agents.harness import Layer
from resolver.agents.images import image_of
from resolver.agents.run import AgentsRun
from resolver.graph.builder import Trail
from resolver.graph.wants import Steps
from resolver.manifest.entries import Setting
from resolver.manifest.image_names import ImageName, is_pinned
from resolver.pins.status import PinStatus, Revision
from resolver.problems import Position, Problem, Problems, SendlockError, error
from resolver.sources.workers import in_parallel
from resolver.yamltext.editor import Editor
from resolver.yamltext.spelling import Value

Goal = Literal["pin", "update", "follow"]
"""`pin` gives floating images a digest, and `update` moves digests along their tags. With these two, and with
`follow` alone, an inherited pin changes when its base names another image."""

CHILDREN = "pinned"
"""The folder for the harnesses that we write. The reusable workflow copies its own files over `harness/`."""

_FOLLOWS = "# follows the base's image"
_CHILD_HEADER = "# Written by `sendlock pin`, which keeps the fields after `base:` in step with the base.\n"


class ImagePins(NamedTuple):
    edits: dict[str, bytes]
    """The new bytes of each file that changes, by absolute path."""
    pins: list[PinStatus]
    """Each image that was checked. Those that are `outdated` are the ones that `edits` pin or move."""
    problems: Problems


class _Use(NamedTuple):
    """One agent's image, and the user's layers that could hold its pin."""

    agent: str
    layers: Sequence[Layer]
    image: Setting[str]
    inherited: Setting[str] | None
    """The image of the bases, if `image` is a pin of ours that follows it."""

    @property
    def wanted(self) -> str:
        """The image to pin: the one in force, unless it follows a base that now names another."""
        pinned, named = ImageName.parse(self.image.value), self.inherited and ImageName.parse(self.inherited.value)
        is_same = pinned and named and pinned._replace(digest="") == _tagged(named)
        return self.inherited.value if self.inherited and not is_same else self.image.value


def pin_images(run: AgentsRun, names: Iterable[str] = (), goal: Goal = "pin") -> ImagePins:
    """Work out the image pins of the named agents, or of all that can run. Nothing is written.

    `run` is open and need not be resolved. It may read edits that are yet to be written, and the result builds on them.
    """
    found = ImagePins({}, [], Problems())
    walks = [_use_of(run, name, goal, found.problems) for name in _chosen(run, list(names))]
    uses = [use for use in _without_bases(run, run.fetcher.run(walks)) if _concerns(use, goal)]
    answers = _ask(run, {use.wanted for use in uses if _needs_registry(use, goal)})
    editors = _Editors(run)
    for use in uses:
        answer, at = answers.get(use.wanted, use.wanted), _position(run, use)
        if isinstance(answer, Problem):
            message = f"could not look up the image {use.wanted}: {answer.message}"
            hint = f"{answer.hint}; --no-images leaves images alone"
            found.problems.append(answer._replace(message=message, at=at, hint=hint))
        else:
            with found.problems:
                editors.write(use, answer)
        pin = _status(use, at, answer)
        # Only an update asks whether a tag has moved, so nothing else may call an image up to date.
        if goal == "update" or pin.status != "current":
            found.pins.append(pin)
    found.edits.update(editors.edits())
    return found


def _chosen(run: AgentsRun, names: list[str]) -> list[str]:
    if names:
        return sorted({own for name in names if (own := run.roster.find(name))})
    return [name for name in run.roster.sources if name.lower() not in run.roster.disabled]


def _use_of(run: AgentsRun, name: str, goal: Goal, problems: Problems) -> Steps[_Use | None]:
    """Find the agent's image. Remote bases are read only if the user's own files do not settle it."""
    with problems:
        walk = BaseWalk(run.roster.sources[name], run.workspace, Trail(f"agent {name}", run.allowed))
        in_config = run.config.harnesses_of(name)
        layers = [*in_config, *(link.layer for link in walk.follow_local())]
        image = image_of(layers)
        follows = image is not None and _follows_base(run, image)
        if follows or (image is None and goal == "pin"):
            layers = [*in_config, *(link.layer for link in (yield from walk.follow_all(prefetch=False)))]
        if image := image_of(layers):
            below = [layer for layer in layers if layer.origin != image.origin and not layer.is_in_config]
            return _Use(name, layers, image, image_of(below) if follows else None)
    return None


def _follows_base(run: AgentsRun, image: Setting[str]) -> bool:
    lines = (run.workspace.read(image.origin.name) or b"").splitlines()
    return _FOLLOWS.encode() in b"".join(lines[image.at.line - 1 : image.at.line])


def _without_bases(run: AgentsRun, found: Sequence[_Use | None]) -> list[_Use]:
    """Leave out the files of `harness/` that only serve as the base of other agents."""
    uses = [use for use in found if use]
    entries = run.config.in_force
    bases = {layer.origin.name for use in uses for layer in [each for each in use.layers if not each.is_in_config][1:]}
    return [use for use in uses if use.agent.lower() in entries or run.roster.sources[use.agent].value not in bases]


def _concerns(use: _Use, goal: Goal) -> bool:
    if use.inherited:
        return True
    return goal != "follow" and is_pinned(use.image.value) == (goal == "update")


def _needs_registry(use: _Use, goal: Goal) -> bool:
    image = ImageName.parse(use.wanted)
    if not image or not image.digest:
        return True
    # A digest that the base itself gives is upstream's choice, and moves with the base.
    is_ours = not (use.inherited and use.inherited.value == use.wanted)
    return goal == "update" and bool(image.tag) and is_ours


def _tagged(image: ImageName) -> ImageName:
    return image._replace(tag=image.tag or "latest")


def _ask(run: AgentsRun, images: Iterable[str]) -> dict[str, str | Problem]:
    """Return each image with the digest that its tag has now. Registries are asked together, and once for a tag."""
    if not (names := {text: ImageName.parse(text) for text in sorted(images)}):
        return {}
    from resolver.sources.oci.images import digest_of_tag

    assert run.origins
    try:
        http, warnings = run.origins.network.http, run.origins.warnings
    except SendlockError as failure:
        return dict.fromkeys(names, failure.problems[0])

    answers: dict[ImageName, str | Problem] = {}

    def ask(image: ImageName) -> None:
        try:
            answers[image] = str(image._replace(digest=digest_of_tag(http, image, warnings)))
        except SendlockError as failure:
            answers[image] = failure.problems[0]

    # A bare word is not taken for an image on Docker Hub, since the sandbox may have its own meaning for it.
    tags = {text: _tagged(name)._replace(digest="") for text, name in names.items() if name and {*":/"} & {*text}}
    in_parallel([partial(ask, tag) for tag in set(tags.values())])
    unusable = Problem("invalid-image", "it is not a full image name", hint="write HOST/REPOSITORY:TAG, in lower case")
    return {text: answers[tags[text]] if text in tags else unusable for text in names}


def _position(run: AgentsRun, use: _Use) -> Position:
    """Return the user's line that names the image, or the one that names the remote harness which does."""
    if not use.image.origin.root:
        return use.image.at
    bases = [layer.base for layer in use.layers if layer.base and not layer.origin.root]
    return (bases[-1] if bases else run.roster.sources[use.agent]).at


def _status(use: _Use, at: Position, answer: str | Problem) -> PinStatus:
    old = ImageName.parse(use.image.value) or ImageName(use.image.value)
    pin = PinStatus(at, (use.agent,), old.name, "", "unchecked", Revision(old.digest, old.tag, True), image=str(old))
    if isinstance(answer, Problem):
        return pin._replace(changes=None)
    new = ImageName.parse(answer) or ImageName(answer)
    label = new.tag if new.name == old.name else str(new._replace(digest=""))
    pin = pin._replace(target=Revision(new.digest, label, True), image=answer)
    if new != old:
        return pin._replace(status="outdated", changes=None)
    return pin._replace(status="current" if old.tag or use.inherited else "unversioned")


class _Editors:
    """The files that take pins. Agents that share a file share its one edit."""

    def __init__(self, run: AgentsRun) -> None:
        self._run = run
        self._open: dict[str, Editor] = {}
        self._replaced: set[Position] = set()

    def write(self, use: _Use, pinned: str) -> None:
        """Make `pinned` the agent's image. Raises SendlockError."""
        image = use.image
        local = [layer for layer in use.layers if not (layer.origin.root or layer.is_in_config)]
        if image.origin.root and local:
            # The pin stands beside the `base:` that it belongs to, where it serves every child of that file.
            self._add_inherited(self._editor(local[-1].origin.name), pinned)
        elif image.origin.root:
            self._add_child(use, pinned)
        elif image.origin.name == BASE_FILE:
            if pinned != image.value:
                self._override_preset(use.agent, pinned)
        elif pinned != image.value and image.at not in self._replaced:
            self._replaced.add(image.at)
            self._editor(image.origin.name).replace_text(image.at.line, image.value, pinned)
        if use.inherited and _CHILD_HEADER.strip().encode() in (self._run.workspace.read(image.origin.name) or b""):
            self._copy_own_fields(self._editor(image.origin.name), use)

    def edits(self) -> Mapping[str, bytes]:
        workspace = self._run.workspace
        changed = {name: editor.data for name, editor in self._open.items() if editor.data != workspace.read(name)}
        return {workspace.path(name): data for name, data in changed.items()}

    def _editor(self, name: str) -> Editor:
        if name not in self._open:
            workspace = self._run.workspace
            self._open[name] = Editor(workspace.read(name) or b"", workspace.label(name))
        return self._open[name]

    def _add_inherited(self, editor: Editor, pinned: str) -> None:
        if editor.root.mapping()["image"].text() != pinned:
            editor.set(["image"], pinned)
            editor.remark(["image"], lambda rest: f"{rest}  {_FOLLOWS}")

    def _add_child(self, use: _Use, pinned: str) -> None:
        """Give an agent that is registered by URL a local harness, with that URL as its base."""
        run, name = self._run, f"{CHILDREN}/{use.agent}.yaml"
        if "/" in use.agent or "\\" in use.agent or run.workspace.read(name) is not None:
            at, hint = run.roster.sources[use.agent].at, "move that file away, or rename the agent"
            raise error(
                "files-exist", f"the image's pin cannot be written to {run.workspace.label(name)}", at, hint=hint
            )
        child = self._open[name] = Editor(_CHILD_HEADER.encode(), run.workspace.label(name))
        child.set(["base"], run.roster.sources[use.agent].value)
        if ref := run.config.in_force[use.agent.lower()].get("ref"):
            child.remark(["base"], lambda rest: f"{rest}  # ref: {ref}")
        self._add_inherited(child, pinned)
        self._copy_own_fields(child, use)
        config = self._editor(TOP_FILE)
        register(config, {use.agent: name}, {})
        put(config, entry_indexes(config)[use.agent.lower()], "ref", "")

    def _copy_own_fields(self, child: Editor, use: _Use) -> None:
        """Repeat the base's fields that some release of fullsend does not hand down to a child."""
        base = next(layer for layer in use.layers if layer.origin.root)
        settings = {**base.top.values, **base.own}
        keys = ("trigger", "readonly_repo", "allow_runtime_fetch", "max_runtime_fetches", "schema_version")
        fields: dict[str, Value] = {key: settings[key].value if key in settings else None for key in keys}
        fields["allowed_remote_resources"] = [prefix.value for prefix in base.allowed] or None
        for key, value in fields.items():
            if value is not None:
                child.set([key], value)
            elif key in child.root.mapping():
                child.remove([key])

    def _override_preset(self, agent: str, pinned: str) -> None:
        """`config.base.yaml` is not ours to edit, so the pin goes on the agent's entry in `config.yaml`."""
        config = self._editor(TOP_FILE)
        if agent.lower() not in entry_indexes(config):
            config.append([AGENTS], {"name": agent})
        index = entry_indexes(config)[agent.lower()]
        put(config, index, "name", agent)
        config.set([AGENTS, index, "harness", "image"], pinned)
