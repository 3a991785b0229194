"""Running a case's commands by turns."""

import statistics
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support import Link

from .bench import Bench, Unavailable
from .case import Case, Setup
from .command import Sample


@dataclass
class Timing:
    label: str
    samples: list[Sample] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(sample.seconds for sample in self.samples)

    @property
    def peak_bytes(self) -> int:
        return max(sample.peak_bytes for sample in self.samples)


def time_case(case: Case, bench: Bench) -> list[Timing]:
    """The case's own timing, then one for each comparison that is available."""
    options = bench.options
    timings = {case.setup: _warm_up(case.setup, bench)}
    for setup in case.versus:
        with suppress(Unavailable):
            timings[setup] = _warm_up(setup, bench)
    for _ in range(options.runs):
        for setup, timing in timings.items():
            if sum(sample.seconds for sample in timing.samples) <= options.budget:
                timing.samples.append(_run(setup, bench, Link(options.rtt, options.mbit))[1])
    return list(timings.values())


def _warm_up(setup: Setup, bench: Bench) -> Timing:
    """One run that does not count, after which the forge has its replies ready."""
    return Timing(_run(setup, bench, link=None)[0])


def _run(setup: Setup, bench: Bench, link: Link | None) -> tuple[str, Sample]:
    try:
        command = setup(bench)
        bench.forge.use_link(link)
        return command.label, command.run()
    finally:
        bench.forge.use_link(None)
        bench.discard_copies()
