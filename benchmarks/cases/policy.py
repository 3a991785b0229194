"""`verify` under a policy with 1,000 approvals, beside `verify` with no policy."""

from dataclasses import replace

from lockfiles.digests import file_digest
from resolver.policy.reviews import REVIEWS_FILE, Approval, dump_reviews, parse_reviews

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import fleet

APPROVALS = 1000


def no_policy(bench: Bench) -> Command:
    return replace(bench.sendlock(bench.locked(), "verify"), label="verify with no policy")


@case("verify-policy", fleet, versus=[no_policy])
def verify_under_policy(bench: Bench) -> Command:
    project = bench.locked()
    bench.sendlock(project, "approve", "--baseline").run()
    path = project.root / REVIEWS_FILE
    current = [each._replace(is_exempt=False) for each in parse_reviews(path.read_bytes(), REVIEWS_FILE)]
    earlier: list[Approval] = [
        current[number % len(current)]._replace(sha256=file_digest(b"%d" % number))
        for number in range(APPROVALS - len(current))
    ]
    path.write_bytes(dump_reviews([*current, *earlier]))
    policy = "sources: [github.com]\ndeny: [acme/old]\nrequire: [reviews]\n"
    project.write({"../sendlock-policy.yaml": policy})
    return bench.sendlock(project, "verify")
