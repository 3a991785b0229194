"""`sbom`: the bill of materials of a project, as a CycloneDX document."""

import json
import re
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from lockfiles import native
from lockfiles.model import Resource, Section
from resolver import __version__
from resolver.graph.dag import DependencyGraph
from resolver.manifest.urls import Location, locate
from resolver.problems import Problem, SendlockError, distinct
from resolver.project import Project
from resolver.reports.addresses import address_of, address_of_url
from resolver.reports.graph import dependency_graph

SPEC_VERSION = "1.6"

Json = dict[str, Any]

_ROOT = "project"
_IMAGE = r"(?P<repository>[\w.-]+(?::[0-9]+)?(?:/[\w.-]+)+|[\w.-]+)(?::(?P<tag>[\w.-]+))?"
_IMAGE_DIGEST = r"(?:@(?P<digest>sha256:[0-9a-f]{64}))?"


class Bill(NamedTuple):
    document: dict[str, Any]
    """The CycloneDX document, ready for `json.dumps`."""
    warnings: tuple[Problem, ...]


def sbom(project: Project, *, name: str = "project", lock_only: bool = False) -> Bill:
    """Return the bill of materials. Raises SendlockError, also for a stale lock.

    The lock holds no container images, so the agents are resolved from it, which fetches what is not cached.
    `lock_only` skips that, and lists no images.
    """
    if lock_only:
        graph = dependency_graph(project)
        return Bill(document(name, graph, {}), graph.warnings)

    from resolver.pipeline.context import Context
    from resolver.sources.trust import FROZEN

    with Context(project, enforcement=None) as context:
        runs = context.open(FROZEN)
        try:
            context.resolve_current(*runs)
        except SendlockError as failure:
            raise SendlockError(*map(_hinting_at_lock_only, failure.problems)) from None
    found = [(run.workspace.label(native.FILE_NAME), *each) for run in runs for each in run.components()]
    sections = [(file, section) for file, section, _ in found]
    images = {section.title: image for _, section, image in found if image}
    warnings = distinct([*(problem for run in runs for problem in run.problems), *context.warnings])
    return Bill(document(name, DependencyGraph(sections), images), warnings)


def document(name: str, graph: DependencyGraph, images: Mapping[str, str]) -> Json:
    """Return the CycloneDX document. `images` maps each agent's title to the image that it runs in."""
    needs = {_ROOT: list(graph.entries)} | {node: list(graph.dag.successors(node)) for node in graph.dag}
    components = {title: _entry(section) for title, section in graph.entries.items()}
    components |= {node: _resource(resource) for node, resource in graph.resources.items()}
    for node, resource in graph.resources.items():
        for url in resource.submodules:
            needs[node].append(ref := f"submodule {url}")
            needs[ref], components[ref] = [], _submodule(url)
    for title, image in images.items():
        needs[title].append(ref := f"image {image}")
        needs[ref], components[ref] = [], _image(image)
    body = {
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "sendlock", "version": __version__}]},
            "component": {"bom-ref": _ROOT, "type": "application", "name": name},
        },
        "components": [{"bom-ref": ref, **components[ref]} for ref in sorted(components)],
        "dependencies": [{"ref": ref, "dependsOn": sorted(needs[ref])} for ref in sorted(needs)],
    }
    return {
        "$schema": f"http://cyclonedx.org/schema/bom-{SPEC_VERSION}.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": SPEC_VERSION,
        # Attestation tools insist on a serial number, so it is derived from the content.
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(body)).urn,
        **body,
    }


def _entry(section: Section) -> Json:
    forge = "" if section.scope.forge == "all" else section.scope.forge
    properties = _properties(entry=section.noun, source=section.source, forge=forge)
    return {"type": "application", "name": section.name, "properties": properties}


def _resource(resource: Resource) -> Json:
    address = address_of(resource)
    component: Json = {
        "type": "library" if resource.is_tree else "file",
        "group": address.repository,
        "name": address.repository.rpartition("/")[2] if address.path == "./" else address.path.rstrip("/"),
    }
    links = {"distribution": resource.url}
    ref = ""
    if resource.commit and (place := locate(resource.url)):
        links["vcs"], ref = place.repository, place.ref if place.ref != resource.commit else ""
        component |= {"version": resource.commit, "purl": _git_purl(place, resource.commit)}
    else:
        name = component["name"].partition("?")[0].rpartition("/")[2].strip() or address.repository
        component["purl"] = _purl(f"generic/{name}", checksum=f"sha256:{resource.sha256}", download_url=resource.url)
    return component | {
        "hashes": [{"alg": "SHA-256", "content": resource.sha256}],
        "externalReferences": [{"type": kind, "url": _uri(url)} for kind, url in links.items()],
        "properties": _properties(kind=resource.kind, digest="listing" if resource.is_tree else "bytes", ref=ref),
    }


def _submodule(url: str) -> Json:
    """A submodule has no digest of its own in the lock, since that of its skill covers it."""
    component: Json = {"type": "library", "name": url, "properties": _properties(kind="submodule")}
    if place := locate(url):
        component |= {
            "group": address_of_url(url, place.ref, True).repository,
            "name": place.project.rpartition("/")[2],
            "version": place.ref,
            "purl": _git_purl(place, place.ref),
            "externalReferences": [{"type": "vcs", "url": _uri(place.repository)}],
        }
    return component


def _git_purl(place: Location, commit: str) -> str:
    if place.host == "github.com":
        return _purl(f"github/{place.project.lower()}", commit, place.path)
    name = place.project.rpartition("/")[2].lower()
    return _purl(f"generic/{name}", commit, place.path, vcs_url=f"git+{place.repository}")


def _image(reference: str) -> Json:
    parts = re.fullmatch(_IMAGE + _IMAGE_DIGEST, reference, re.ASCII)
    if parts is None:
        # A reference such as `${IMAGE}` is known only at run time.
        return {"type": "container", "name": reference}
    repository, tag, digest = parts.groups("")
    component: Json = {"type": "container", "name": repository, "version": digest or tag or "latest"}
    name = repository.rpartition("/")[2].lower()
    component["purl"] = _purl(f"oci/{name}", digest, repository_url=repository, tag=tag)
    return component | ({"hashes": [{"alg": "SHA-256", "content": digest.removeprefix("sha256:")}]} if digest else {})


def _purl(package: str, version: str = "", path: str = "", **qualifiers: str) -> str:
    query = "&".join(f"{key}={quote(value, safe=':/')}" for key, value in sorted(qualifiers.items()) if value)
    parts = (("@", quote(version, safe=":")), ("?", query), ("#", quote(path)))
    return f"pkg:{quote(package)}" + "".join(mark + text for mark, text in parts if text)


def _uri(url: str) -> str:
    """Percent-encode a URL's path. A remote harness may name spaces or brackets, which no URI may hold."""
    scheme, _, host, *rest = url.split("/", 3)
    tail = (re.sub("%(?![0-9A-Fa-f]{2})", "%25", quote(text, safe="%/?:@!$&'()*+,;=")) for text in rest)
    return "/".join([scheme, "", host, *tail])


def _properties(**values: str) -> list[Json]:
    return [{"name": f"sendlock:{key}", "value": value} for key, value in values.items() if value]


def _hinting_at_lock_only(problem: Problem) -> Problem:
    if problem.code != "not-cached":
        return problem
    return problem._replace(hint=f"{problem.hint}; --lock-only needs no bytes, but lists no images")
