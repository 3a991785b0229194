"""`verify` of a locked project with a full cache."""

from ..bench import Bench
from ..case import case
from ..command import Command
from ..workloads import fleet, fleet10, stock
from ..yardsticks import fullsend_offline_update, python_startup


@case("verify", fleet10, versus=[python_startup])
@case("verify", stock, fleet, versus=[fullsend_offline_update, python_startup])
def verify(bench: Bench) -> Command:
    return bench.sendlock(bench.locked(), "verify")
