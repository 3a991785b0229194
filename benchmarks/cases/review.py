"""The commands with which a team reviews what is locked."""

from tests.support.checkout import git

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import fleet, fleet10, stock

SIZES = (stock, fleet, fleet10)


@case("approve --baseline", *SIZES)
def approve(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "approve", "--baseline")


@case("audit", *SIZES)
def audit(bench: Bench) -> Command:
    approval = approve(bench)
    approval.run()
    approval.project.write({"../sendlock-policy.yaml": "sources: [github.com]\nrequire: [reviews]\n"})
    return bench.sendlock(approval.project, "audit")


@case("explain --access", *SIZES)
def explain_access(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "explain", bench.workload.agents[0], "--access")


@case("diff, one image changed", *SIZES)
def diff_of_access(bench: Bench) -> Command:
    project = bench.locked()
    git(project, "init")
    git(project, "add", ".fullsend", ":!.fullsend/.fullsend-cache")
    git(project, "commit", "--message=Start")
    path = f"harness/{bench.workload.agents[0]}.yaml"
    project.write({path: project.read(path) + "image: registry.example.com/other/box:latest\n"})
    return bench.sendlock(project, "diff")
