import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support import Forge, Project

from .compare import UNEXPLAINED, compare
from .projects import Generator


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.differential")
    parser.add_argument("fullsend", type=Path, help="a fullsend executable that honours HTTPS_PROXY")
    parser.add_argument("--projects", type=int, default=500, metavar="N")
    parser.add_argument("--first-seed", type=int, default=0, metavar="N")
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    for seed in range(options.first_seed, options.first_seed + options.projects):
        with tempfile.TemporaryDirectory() as folder, Forge(Path(folder, "forge")) as forge:
            project = Project(Path(folder), forge)
            Generator(seed, project).write()
            outcomes = set(compare(project, options.fullsend.resolve()))
        for outcome in outcomes:
            if outcome.startswith(UNEXPLAINED):
                print(f"seed {seed}: {outcome}", flush=True)
        tally.update({outcome.partition(":")[0] for outcome in outcomes})
    print(*(f"{number:5} {outcome}" for outcome, number in tally.most_common()), sep="\n")
    sys.exit(UNEXPLAINED in tally)


if __name__ == "__main__":
    main()
