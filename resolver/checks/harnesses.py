"""Findings about what a harness says, as opposed to the files that it names."""

import re
from collections.abc import Iterable, Iterator

from resolver.agents.conditions import check_condition, check_trigger
from resolver.agents.harness import CONDITIONAL_KEYS, OVERLAY_KEYS, Block, Layer
from resolver.agents.pinned import direct_uses
from resolver.checks.findings import warning
from resolver.checks.runner import RunnerRules
from resolver.manifest.entries import Setting
from resolver.outputs.hidden_text import check_setting
from resolver.problems import Position, Problem, likeliest
from resolver.yamltext.fields import UnknownKey

_ENV_MAPS = ("runner_env", "env.runner", "env.sandbox")
_DENIED = (
    r"ACTIONS_ID_TOKEN_REQUEST_(URL|TOKEN)|OPENAI_API_KEY|GH_WORKFLOW_TOKEN|FULLSEND_(GCP_OIDC_(URL|AUTH_FILE)"
    r"|TRIGGER_TOKEN|INFERENCE_GATEWAY_API_KEY|GITHUB_RUNNER_SECRETS(_FILE)?)"
)
_RESERVED = (
    rf"(?i){_DENIED}|PATH|HOME|SHELL|BASH_ENV|ENV|LD_(PRELOAD|LIBRARY_PATH|AUDIT)|TRACEPARENT|(HTTPS?|NO|ALL)_PROXY"
    r"|SSL_CERT_(FILE|DIR)|CURL_CA_BUNDLE|NODE_(EXTRA_CA_CERTS|OPTIONS)|PYTHON(PATH|STARTUP)|JAVA_TOOL_OPTIONS"
    r"|GIT_(SSH_COMMAND|CONFIG_GLOBAL|EXEC_PATH|ASKPASS|TEMPLATE_DIR)|RUBYOPT|PERL5OPT|DYLD_INSERT_LIBRARIES|IFS"
    r"|CDPATH|PROMPT_COMMAND|HOSTALIASES|FULLSEND_(FETCH_(URL|TOKEN)|OUTPUT_(DIR|SCHEMA|FILE)|TARGET_REPO_DIR|ROLE|SLUG"
    r"|TIMEOUT_MINUTES|ITERATION_DEADLINE|PERSONAS_FILE|WEBHOOK_SECRET|GITLAB_TRIGGER_ACCOUNT_TOKEN"
    r"|GCP_(PROJECT_ID|WIF_PROVIDER)|OPENAI_(API_KEY|AUDIENCE|IDENTITY_PROVIDER_ID|SERVICE_ACCOUNT_ID))"
)


def check_variables(harness: Block) -> Iterator[Problem]:
    """Report the denied and reserved variables in a composed harness."""
    expanded = [setting for _, setting in _entries(harness)]
    expanded += (file.src for file in harness.host_files if not file.optional)
    expanded += filter(None, [harness.values.get("validation_loop.schema")])
    for setting in expanded:
        for name in re.findall(r"\$\{([^}]+)\}", setting.value):
            if re.fullmatch(_DENIED, name):
                message = f"unresolved host variable: {name} is not set, because the runner keeps it from harnesses"
                hint = "remove the reference, or use a variable of your own"
                yield Problem("denied-variable", message, setting.at, hint)
    for key, setting in harness.maps.get("env.sandbox", {}).items():
        if re.fullmatch(_RESERVED, key, re.ASCII):
            message = f"the env.sandbox key {key} is reserved and will be dropped"
            yield warning("reserved-sandbox-env", message, setting.at, "remove it, or choose another name")


def check_deprecated_variables(block: Block, runner: RunnerRules) -> Iterator[Problem]:
    """Report the deprecated variables in one block, as it is written."""
    for key, setting in (*_entries(block), *(("", file.src) for file in block.host_files)):
        is_used = key == "GITHUB_ISSUE_URL" or re.search(r"\$(\{GITHUB_ISSUE_URL\}|GITHUB_ISSUE_URL\b)", setting.value)
        if is_used and not runner.older_release(setting.at):
            message = "GITHUB_ISSUE_URL is deprecated; use FULLSEND_WORK_ITEM_URL instead"
            yield warning("deprecated", message, setting.at, "write FULLSEND_WORK_ITEM_URL")


def check_layer(layer: Layer, runner: RunnerRules) -> Iterator[Problem]:
    """Check one harness file as it is written, including the blocks that do not apply."""
    yield from check_keys(layer.unknown)
    yield from filter(None, (check_condition(overlay.when) for overlay in layer.overlays))
    yield from runner.check_layer(layer)
    if layer.forge and not runner.older_release(at := min(block.at for block in layer.forge.values())):
        hint = 'turn each block into an overlay with `when: runtime.forge == "NAME"`'
        yield warning("deprecated", "forge is deprecated; use overlays", at, hint)
    for block in layer.blocks():
        yield from check_deprecated_variables(block, runner)


def check_composed(harness: Block, own: Layer, runner: RunnerRules) -> Iterator[Problem]:
    values, maps = harness.values, harness.maps
    if "policy" not in values:
        yield _no_policy(own, runner)
    if (trigger := values.get("trigger")) and (problem := check_trigger(trigger.value, trigger.at)):
        yield problem
    command = values.get("validation_loop.preflight_check")
    if command and re.fullmatch(r"[./]?[\w./-]+\.(sh|py|rb|js)", command.value.strip(), re.ASCII):
        message = f'"{command.value}" looks like a script path, but this is a shell command, and no file is fetched'
        yield Problem("preflight-path", message, command.at, "write the command itself, such as `command -v jq`")
    if old := maps.get("runner_env"):
        how = " and env.runner takes precedence" if maps.get("env.runner") else "; use env.runner instead"
        for at in {setting.at.file: setting.at for setting in reversed(list(old.values()))}.values():
            if not runner.older_release(at, than="v0.25.0"):
                yield warning("deprecated", f"runner_env is deprecated{how}", at, "move the variables to env.runner")
    yield from _check_env_files(harness)
    yield from check_variables(harness)
    yield from runner.check_composed(harness, own)
    for setting in (*values.values(), *(setting for keys in maps.values() for setting in keys.values())):
        yield from check_setting(setting)


def check_own_allow_list(own: Layer, harnesses: Iterable[Block], runner: RunnerRules) -> Iterator[Problem]:
    """Warn if no variant of the agent needs its harness's own list. Older releases need it for every direct URL."""
    fetches = own.own.get("allow_runtime_fetch")
    if not own.allowed or (fetches and fetches.value):
        return
    uses, at = [use for harness in harnesses for use in direct_uses(harness)], own.allowed[0].at
    if not uses or (not any(use.want.is_tree for use in uses) and runner.is_known_current(at)):
        message = "allowed_remote_resources is declared without allow_runtime_fetch: true"
        yield warning("unused-allow-list", message, at, "remove it: the list in config.yaml is enough")


def check_keys(keys: Iterable[UnknownKey]) -> Iterator[Problem]:
    """Warn of unknown keys, except those that start with `x-`, `_` or a dot, which usually hold YAML anchors."""
    for unknown in keys:
        likely = likeliest(unknown.key, unknown.known, 0.75)
        if unknown.is_for_anchors:
            continue
        if likely:
            hint = f'did you mean "{likely}"?'
        elif unknown.known in (CONDITIONAL_KEYS, OVERLAY_KEYS):
            hint = f"a conditional block takes only {', '.join(unknown.known)}"
        else:
            hint = "remove it, or correct its indentation"
        yield warning("unknown-key", f'unknown key "{unknown.key}" is ignored', unknown.at, hint)


def _entries(block: Block) -> Iterator[tuple[str, Setting[str]]]:
    return (entry for name in _ENV_MAPS for entry in block.maps.get(name, {}).items())


def _no_policy(own: Layer, runner: RunnerRules) -> Problem:
    at, hint = Position(own.file, 1, "policy"), "set policy: here or in a base"
    if release := runner.older_release(at):
        message = f"policy field is required by current fullsend, though the workflow's {release.tag} runs without"
        return warning("no-policy", message, at, hint)
    return Problem("no-policy", "policy field is required", at, hint)


def _check_env_files(harness: Block) -> Iterator[Problem]:
    file = next((file for file in harness.host_files if file.expand and ".env.d/" in file.dest.value), None)
    if file and harness.maps.get("env.sandbox"):
        message = f"env.sandbox coexists with host_files entry {file.src.value} (dest: {file.dest.value})"
        yield warning("env-overlap", message, file.src.at, "move the file's variables to env.sandbox")
