"""Declaring cases, and finding them."""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import cases
from .bench import Bench
from .command import Command
from .workloads import Builder

Setup = Callable[[Bench], Command]
"""Called before every run. It prepares a project, untimed, and returns the command to time."""


@dataclass(frozen=True)
class Case:
    name: str
    workload: Builder
    setup: Setup
    versus: tuple[Setup, ...]


_declared: list[Case] = []


def case(name: str, *workloads: Builder, versus: Sequence[Setup] = ()) -> Callable[[Setup], Setup]:
    """Time the decorated set-up on each workload, by turns with those in `versus`. May be stacked."""

    def declare(setup: Setup) -> Setup:
        _declared.extend(Case(name, workload, setup, tuple(versus)) for workload in workloads)
        return setup

    return declare


def discover() -> list[Case]:
    for module in pkgutil.iter_modules(cases.__path__):
        importlib.import_module(f"{cases.__name__}.{module.name}")
    return list(_declared)
