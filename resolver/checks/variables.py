"""Environment variables that a harness may not read, may not set, or should no longer use."""

import re
from collections.abc import Iterator

from resolver.checks.findings import warning
from resolver.manifest.harness import Block, Setting
from resolver.problems import Problem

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


def check_deprecated_variables(block: Block) -> Iterator[Problem]:
    """Report the deprecated variables in one block, as it is written."""
    for key, setting in (*_entries(block), *(("", file.src) for file in block.host_files)):
        if key == "GITHUB_ISSUE_URL" or re.search(r"\$(\{GITHUB_ISSUE_URL\}|GITHUB_ISSUE_URL\b)", setting.value):
            message = "GITHUB_ISSUE_URL is deprecated; use FULLSEND_WORK_ITEM_URL instead"
            yield warning("deprecated", message, setting.at, "write FULLSEND_WORK_ITEM_URL")


def _entries(block: Block) -> Iterator[tuple[str, Setting[str]]]:
    return (entry for name in _ENV_MAPS for entry in block.maps.get(name, {}).items())
