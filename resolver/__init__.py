"""The list of sendlock's public names, which the `sendlock` package forwards. The command line is one more caller.

Names are imported on first use, so that each command loads only what it needs. A new name takes two lines: an import
for type checkers, and a row in `_HOMES`.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from resolver.authoring.agents import agent_list as agent_list
    from resolver.authoring.agents import agent_set as agent_set
    from resolver.authoring.init import init as init
    from resolver.authoring.new import agent_new as agent_new
    from resolver.authoring.new_skill import skills_new as skills_new
    from resolver.authoring.registration import agent_add as agent_add
    from resolver.authoring.registration import agent_remove as agent_remove
    from resolver.authoring.skills import skills_add as skills_add
    from resolver.authoring.skills import skills_remove as skills_remove
    from resolver.authoring.vendor import vendor as vendor
    from resolver.checks.approve import approve as approve
    from resolver.checks.audit import audit as audit
    from resolver.checks.classify import classify as classify
    from resolver.checks.lint import lint as lint
    from resolver.checks.verify import verify as verify
    from resolver.fleet.projects import Fleet as Fleet
    from resolver.installer.entry import install as install
    from resolver.outputs.build import build as build
    from resolver.outputs.bundle import bundle as bundle
    from resolver.pins.hashing import hash_of as hash_of
    from resolver.pins.pin import pin as pin
    from resolver.pins.update import agent_update as agent_update
    from resolver.pins.update import outdated as outdated
    from resolver.pins.update import update as update
    from resolver.pipeline.cache import cache_clean as cache_clean
    from resolver.pipeline.cache import cache_info as cache_info
    from resolver.pipeline.cache import cache_key as cache_key
    from resolver.pipeline.cache import cache_prune as cache_prune
    from resolver.pipeline.commands import fetch as fetch
    from resolver.pipeline.lock import lock as lock
    from resolver.problems import Problem as Problem
    from resolver.problems import SendlockError as SendlockError
    from resolver.project import Project as Project
    from resolver.reports.access import explain_access as explain_access
    from resolver.reports.diff import diff as diff
    from resolver.reports.explain import explain as explain
    from resolver.reports.graph import dependency_graph as dependency_graph
    from resolver.reports.graph import why as why
    from resolver.reports.images import images as images
    from resolver.reports.offers import skills_offered as skills_offered
    from resolver.reports.offers import skills_preview as skills_preview
    from resolver.reports.sbom import sbom as sbom
    from resolver.reports.skills import skills_catalog as skills_catalog
    from resolver.reports.skills import skills_list as skills_list
    from resolver.reports.skills import skills_search as skills_search
    from resolver.reports.skills import skills_show as skills_show

_HOMES = {
    "Fleet": "fleet.projects",
    "Problem": "problems",
    "Project": "project",
    "SendlockError": "problems",
    "agent_add": "authoring.registration",
    "agent_list": "authoring.agents",
    "agent_new": "authoring.new",
    "agent_remove": "authoring.registration",
    "agent_set": "authoring.agents",
    "agent_update": "pins.update",
    "approve": "checks.approve",
    "audit": "checks.audit",
    "build": "outputs.build",
    "bundle": "outputs.bundle",
    "cache_clean": "pipeline.cache",
    "cache_info": "pipeline.cache",
    "cache_key": "pipeline.cache",
    "cache_prune": "pipeline.cache",
    "classify": "checks.classify",
    "dependency_graph": "reports.graph",
    "diff": "reports.diff",
    "explain": "reports.explain",
    "explain_access": "reports.access",
    "fetch": "pipeline.commands",
    "hash_of": "pins.hashing",
    "images": "reports.images",
    "init": "authoring.init",
    "install": "installer.entry",
    "lint": "checks.lint",
    "lock": "pipeline.lock",
    "outdated": "pins.update",
    "pin": "pins.pin",
    "sbom": "reports.sbom",
    "skills_add": "authoring.skills",
    "skills_catalog": "reports.skills",
    "skills_list": "reports.skills",
    "skills_new": "authoring.new_skill",
    "skills_offered": "reports.offers",
    "skills_preview": "reports.offers",
    "skills_remove": "authoring.skills",
    "skills_search": "reports.skills",
    "skills_show": "reports.skills",
    "update": "pins.update",
    "vendor": "authoring.vendor",
    "verify": "checks.verify",
    "why": "reports.graph",
}

# A type checker that saw these would accept any name, and could not read `__all__`.
if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __dir__() -> list[str]:
        return __all__

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"sendlock has no attribute {name!r}", name=name)
        return getattr(__import__(f"resolver.{_HOMES[name]}", fromlist=[name]), name)
