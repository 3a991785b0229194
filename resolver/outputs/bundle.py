"""`bundle`: all that the locks need, proved from its commits, and written to a file, a folder or a registry."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from resolver.content import Content
from resolver.graph.wants import Want
from resolver.manifest.urls import parse_url
from resolver.pipeline.context import Context
from resolver.problems import Problem, SendlockError, distinct
from resolver.project import PathArgument, Project
from resolver.run import Run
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
    address = parse_destination(os.fspath(destination))
    with Context(project, *others, enforcement="rules") as context:
        origins, runs = context.origins, context.open(BUNDLED)
        for run in runs:
            run.prefetch()
        context.resolve_current(*runs)
        contents = [each for run in runs for each in _contents(run)]
        # The destination may lie in a project's folder, so the hold on those ends first.
        context.release()
        images = sorted({image for run in runs for image in run.images()})
        report = BundleReport(resources=len(dict(contents)), images=tuple(images))
        if contents:
            # A policy's own commit has a proof only if the store lacked the policy, and bundles must not vary.
            carried = context.policy_contents()
            unneeded = {parse_url(url).ref for url, _ in carried} - {content.commit for _, content in contents}
            proofs = {commit: proof for commit, proof in origins.proofs().items() if commit not in unneeded}
            artifact = assemble([*contents, *carried], proofs)
            tags = tags_for(run.pins.resources.values() for run in runs)
            tag, sent = place_at(address, origins.network, origins.warnings, project.notify).push(artifact, tags)
            report = report._replace(
                tag=tag,
                digest=f"sha256:{artifact.manifest.digest}",
                blobs=len(artifact.blobs),
                bytes=sum(blob.size for blob in artifact.blobs),
                sent_blobs=len(sent),
                sent_bytes=sum(blob.size for blob in sent),
            )
    return report._replace(warnings=distinct([*(each for run in runs for each in run.problems), *context.warnings]))


def _contents(run: Run) -> Iterator[tuple[str, Content]]:
    wants = [Want(*key) for key in sorted(run.pins.resources)]
    for want, answer in zip(wants, run.supply.get(wants) if wants else (), strict=True):
        if isinstance(answer, Problem):
            raise SendlockError(answer)
        yield want.url, answer
