"""What tests and benchmarks run against: a forge on loopback, its repositories, and throwaway projects."""

from . import faults
from .commit import Commit, Executable, Submodule, Symlink, file_hash, tree_hash
from .forge import Forge
from .link import Link
from .messages import Reply, Request
from .project import Project, Result, as_reported, codes
from .repository import Repository
from .texts import allow_list, config, harness, skill

__all__ = [
    "Commit",
    "Executable",
    "Forge",
    "Link",
    "Project",
    "Reply",
    "Repository",
    "Request",
    "Result",
    "Submodule",
    "Symlink",
    "allow_list",
    "as_reported",
    "codes",
    "config",
    "faults",
    "file_hash",
    "harness",
    "skill",
    "tree_hash",
]
