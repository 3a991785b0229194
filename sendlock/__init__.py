"""sendlock's public API, with one function for each command.

    import sendlock

    project = sendlock.Project.find("path/to/repository")
    report = sendlock.lock(project)

The names are listed in `resolver`, which imports each on first use.
"""

from resolver import __version__ as __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from resolver import *  # noqa: F403
else:
    from resolver import __all__, __dir__, __getattr__  # noqa: F401
