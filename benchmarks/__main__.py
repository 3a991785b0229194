import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.support import Forge

from . import table
from .bench import Bench
from .case import Case, discover
from .command import CommandFailed
from .options import Options, parse_options
from .timing import Timing, time_case
from .workloads import Builder, small, stock


def main() -> None:
    options = parse_options()
    selected = select(options)
    if not selected:
        sys.exit(f"error: no case matches {options.only.pattern!r}\nhint: --list names them; `stock` needs --agents")
    if options.list:
        print(*(title(workload, case) for workload, cases in selected.items() for case in cases), sep="\n")
        return
    print(table.heading(options), flush=True)
    ours: dict[tuple[str, str], Timing] = {}
    try:
        for workload, cases in selected.items():
            for case, timings in run_workload(workload, cases, options):
                print(*table.rows(workload.__name__, case.name, timings), sep="\n", flush=True)
                ours[workload.__name__, case.name] = timings[0]
    except CommandFailed as failure:
        sys.exit(f"error: {failure}")
    print(*table.by_size(ours), sep="\n")


def select(options: Options) -> dict[Builder, list[Case]]:
    selected: dict[Builder, dict[str, Case]] = {}
    for case in discover():
        workload = small if case.workload is stock and not options.agents else case.workload
        if options.only.search(title(workload, case)):
            selected.setdefault(workload, {}).setdefault(case.name, case)
    return {workload: list(cases.values()) for workload, cases in selected.items()}


def title(workload: Builder, case: Case) -> str:
    return f"{workload.__name__}/{case.name}"


def run_workload(workload: Builder, cases: list[Case], options: Options) -> Iterator[tuple[Case, list[Timing]]]:
    with tempfile.TemporaryDirectory(prefix="sendlock-bench-") as folder, Forge(Path(folder, "forge")) as forge:
        bench = Bench(workload, forge, Path(folder), options)
        yield from ((case, time_case(case, bench)) for case in cases)


if __name__ == "__main__":
    main()
