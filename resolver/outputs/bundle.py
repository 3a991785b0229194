"""`bundle`: all that the locks need, proved from its commits, and written to a file, a folder or a registry."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from lockfiles.model import Resource
from resolver.confinement import is_remote
from resolver.content import Blob, Content
from resolver.graph.wants import Want
from resolver.manifest.urls import parse_url
from resolver.pipeline.context import Context
from resolver.problems import Problem, SendlockError, distinct
from resolver.project import PathArgument, Project
from resolver.run import Run
from resolver.sources.git.objects import Objects
from resolver.sources.oci.packing import assemble
from resolver.sources.oci.places import parse_destination, place_at
from resolver.sources.oci.references import tags_for
from resolver.sources.trust import BUNDLED


class BundleReport(NamedTuple):
    tag: str = ""
    digest: str = ""
    """The digest of the bundle's manifest. It is empty if nothing is remote, in which case nothing is written."""
    resources: int = 0
    blobs: int = 0
    bytes: int = 0
    sent_blobs: int = 0
    sent_bytes: int = 0
    """What the destination lacked."""
    images: tuple[str, ...] = ()
    """The container images that the agents name. They are not in the bundle."""
    warnings: tuple[Problem, ...] = ()


def bundle(project: Project, destination: PathArgument, *others: Project) -> BundleReport:
    """Write one bundle for the projects' locks to `FILE.tar`, a folder or `oci://HOST/REPOSITORY[:TAG]`.

    The store and the network settings are those of the first project. Raises SendlockError, also for a stale lock.
    """
    cargo = Cargo(destination)
    with Context(project, *others, enforcement="rules") as context:
        warnings = cargo.add(context).warnings
        # The destination may lie in a project's folder, so the hold on those ends first.
        context.release()
        report = cargo.ship(context)
    return report._replace(warnings=distinct([*warnings, *context.warnings]))


class Cargo:
    """What one bundle is to hold, each thing once. Several threads may add to it. Methods raise SendlockError."""

    def __init__(self, destination: PathArgument) -> None:
        self._address = parse_destination(os.fspath(destination))
        self._contents: dict[tuple[str, str, str], Content] = {}
        """The contents by URL, commit and digest, since projects may lock one branch at different commits."""
        self._urls: set[str] = set()
        self._proofs: dict[str, Objects] = {}
        self._locks: set[frozenset[Resource]] = set()
        self._images: set[str] = set()

    def add_project(self, project: Project) -> BundleReport:
        with Context(project, enforcement="rules") as context:
            report = self.add(context)
        return report._replace(warnings=distinct([*report.warnings, *context.warnings]))

    def add(self, context: Context) -> BundleReport:
        """Prove and add all that the context's projects lock, or else nothing."""
        runs = context.open(BUNDLED)
        for run in runs:
            run.prefetch()
        context.resolve_current(*runs)
        contents = [each for run in runs for each in _contents(run)]
        # A policy's own commit has a proof only if the store lacked the policy, and bundles must not vary.
        carried = context.policy_contents()
        unneeded = {parse_url(url).ref for url, _ in carried} - {content.commit for _, content in contents}
        for url, content in (*contents, *carried):
            if (key := (url, content.commit, content.digest)) not in self._contents:
                self._contents[key] = _detached(content) if is_remote() else content
        for commit, proof in context.origins.proofs().items():
            if commit not in unneeded:
                self._proofs.setdefault(commit, {}).update(proof)
        images = sorted({image for run in runs for image in run.images()})
        self._urls.update(urls := dict(contents))
        self._locks.update([frozenset(run.pins.resources.values()) for run in runs])
        self._images.update(images)
        warnings = distinct(each for run in runs for each in run.problems)
        return BundleReport(resources=len(urls), images=tuple(images), warnings=warnings)

    def ship_alone(self, settings: Project) -> BundleReport:
        with Context(settings, hold=()) as context:
            report = self.ship(context)
        return report._replace(warnings=context.warnings)

    def ship(self, context: Context) -> BundleReport:
        report = BundleReport(resources=len(self._urls), images=tuple(sorted(self._images)))
        if not self._urls:
            return report
        origins = context.origins
        artifact = assemble([(url, content) for (url, _, _), content in sorted(self._contents.items())], self._proofs)
        place = place_at(self._address, origins.network, origins.warnings, context.project.notify)
        tag, sent = place.push(artifact, tags_for(self._locks))
        return report._replace(
            tag=tag,
            digest=f"sha256:{artifact.manifest.digest}",
            blobs=len(artifact.blobs),
            bytes=sum(blob.size for blob in artifact.blobs),
            sent_blobs=len(sent),
            sent_bytes=sum(blob.size for blob in sent),
        )


def _detached(content: Content) -> Content:
    """Return the content with no tie to the files that it was read from, since a remote project's are deleted."""
    files = {path: Blob(blob.digest, blob.data) for path, blob in content.files.items()}
    return content._replace(blob=Blob(content.digest, content.blob.data), files=files)


def _contents(run: Run) -> Iterator[tuple[str, Content]]:
    wants = [Want(*key) for key in sorted(run.pins.resources)]
    for want, answer in zip(wants, run.fetcher.get(wants) if wants else (), strict=True):
        if isinstance(answer, Problem):
            raise SendlockError(answer)
        yield want.url, answer
