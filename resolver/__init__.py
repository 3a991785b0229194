"""sendlock's public API. The command line is one more caller of it.

    import resolver

    project = resolver.Project.find("path/to/repository")
    report = resolver.lock(project)

Names are imported on first use, so that each command loads only what it needs.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from resolver.checks.verify import verify as verify
    from resolver.pipeline.lock import lock as lock
    from resolver.pipeline.locking import fetch as fetch
    from resolver.pipeline.upkeep import cache_clean as cache_clean
    from resolver.pipeline.upkeep import cache_info as cache_info
    from resolver.pipeline.upkeep import cache_key as cache_key
    from resolver.pipeline.upkeep import cache_prune as cache_prune
    from resolver.problems import Problem as Problem
    from resolver.problems import SendlockError as SendlockError
    from resolver.project import Project as Project

_HOMES = {
    "Problem": "problems",
    "Project": "project",
    "SendlockError": "problems",
    "cache_clean": "pipeline.upkeep",
    "cache_info": "pipeline.upkeep",
    "cache_key": "pipeline.upkeep",
    "cache_prune": "pipeline.upkeep",
    "fetch": "pipeline.locking",
    "lock": "pipeline.lock",
    "verify": "checks.verify",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(__import__(f"resolver.{_HOMES[name]}", fromlist=[name]), name)
