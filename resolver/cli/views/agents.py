"""What the `agent` commands print."""

from typing import TYPE_CHECKING

from resolver.authoring.entries import TUNABLE, AgentChange, AgentEntry
from resolver.cli.console import Console
from resolver.cli.views.table import table
from resolver.manifest.urls import is_url, split_pin

if TYPE_CHECKING:
    from resolver.authoring.agents import AgentList
    from resolver.authoring.new import NewAgent
    from resolver.request import LockReport

_LOCAL_RUN_NEEDS = (
    "     .env.local needs GITHUB_ISSUE_URL, ISSUE_NUMBER, REPO_FULL_NAME, a real GH_TOKEN,",
    "     ANTHROPIC_VERTEX_PROJECT_ID, CLOUD_ML_REGION, and GOOGLE_APPLICATION_CREDENTIALS naming a real file.",
)


def show_list(listing: AgentList, console: Console) -> None:
    console.report(listing.warnings)
    console.data({"agents": [agent._asdict() for agent in listing.agents]})
    if not listing.agents:
        console.say("No agents registered in config")
        return
    console.show(*table([("NAME", "SOURCE"), *((agent.name, _describe(agent)) for agent in listing.agents)]))


def show_added(change: AgentChange, console: Console) -> None:
    console.say(*(f"Added {prefix} to allowed_remote_resources" for prefix in change.prefixes))
    _show_change(f'Added agent "{change.agent.name}"', change, console)
    if change.lock is None and is_url(change.agent.source):
        console.say("Run `sendlock lock` to lock the files that it names.")


def show_set(change: AgentChange, console: Console) -> None:
    settings = (f'{key}="{getattr(change.agent, key)}"' for key in TUNABLE)
    words = [f'Set agent "{change.agent.name}":', *settings, "(empty = inherit)", *_personas(change.agent)]
    _show_change(" ".join(words), change, console)


def show_removed(change: AgentChange, console: Console) -> None:
    console.say(*(f"Removed unused prefix {prefix} from allowed_remote_resources" for prefix in change.prefixes))
    _show_change(f'Removed agent "{change.agent.name}"', change, console)


def show_new(agent: NewAgent, folder: str, console: Console, *, registered: bool, dry_run: bool) -> None:
    console.report(agent.warnings)
    files = [file._asdict() | ({"text": None} if file.is_kept else {}) for file in agent.files]
    console.data({"name": agent.name, "files": files, "registered": registered and not dry_run, "dry_run": dry_run})
    kept = f"  (already present, {'would be ' * dry_run}left unchanged)"
    listing = [f"  {file.path}{kept * file.is_kept}" for file in agent.files]
    if dry_run:
        console.show(f'Dry run: would create agent "{agent.name}" in {folder}', *listing)
        for file in agent.files:
            console.show(*([] if file.is_kept else ["", f"--- {file.path}", *file.text.splitlines()]))
        console.show("", "Nothing was written and no agent was registered")
        return
    console.say(f'Created agent "{agent.name}" in {folder}', *listing, *[f'Added agent "{agent.name}"'] * registered)
    _show_lock(agent.lock, console)
    register = f"Register it with `sendlock agent add harness/{agent.name}.yaml`, and test it"
    console.say(
        "",
        "Next:",
        f"  1. Fill in the marked sections of agents/{agent.name}.md, the agent's prompt.",
        f"  2. {'Test it' if registered else register} locally:",
        f"       fullsend run {agent.name} --fullsend-dir {_shell_word(folder)} --forge github \\",
        "         --target-repo . --env-file .env.local",
        *_LOCAL_RUN_NEEDS,
        f"  3. Commit {folder}, then {agent.start} to run it in CI.",
    )


def _show_change(line: str, change: AgentChange, console: Console) -> None:
    console.report(change.warnings)
    console.say(line)
    console.data({"agent": change.agent._asdict(), "prefixes": change.prefixes})
    _show_lock(change.lock, console)


def _show_lock(report: LockReport | None, console: Console) -> None:
    if report and report.changes:
        from resolver.cli.views.summary import summarise

        summarise(report, console)
    elif report:
        console.report(problem for problem in report.warnings if problem.severity == "warning")


def _describe(agent: AgentEntry) -> str:
    settings = [f"{key}={value}" for key in TUNABLE if (value := getattr(agent, key))] + _personas(agent)
    source = split_pin(agent.source)[0] or "(built-in)"
    return source + f"  [{' '.join(settings)}]" * bool(settings) + "  (disabled)" * (not agent.enabled)


def _personas(agent: AgentEntry) -> list[str]:
    words = [f"{persona}={model or 'cleared'}" for persona, model in agent.subagents.items()]
    return ["subagents:", *words] if words else []


def _shell_word(text: str) -> str:
    import shlex

    return shlex.quote(text)
