"""Run by the Python that has mistral-vibe 3.0.2: prints what Vibe's own managers find from the working directory."""

import asyncio
import json
from pathlib import Path

from vibe.core.agents.registry import AgentRegistry
from vibe.core.config.default_orchestrator import build_default_orchestrator
from vibe.core.config.harness_files import get_harness_files_manager, init_harness_files_manager
from vibe.core.prompts import load_system_prompt
from vibe.core.skills.manager import SkillManager
from vibe.core.utils import name_matches

TOOLS = ("bash", "db_drop", "read_file")

init_harness_files_manager("user", "project")
files = get_harness_files_manager()
files.trust_store.trust_for_session(Path.cwd())
orchestrator = asyncio.run(build_default_orchestrator())
subagents = {
    name: {
        "prompt": load_system_prompt(profile.overrides["system_prompt_id"]),
        "tools": [tool for tool in TOOLS if not name_matches(tool, profile.overrides.get("disabled_tools", []))],
    }
    for name, profile in AgentRegistry(orchestrator, files).discovered.items()
    if profile.agent_type == "subagent"
}
skills = list(SkillManager(lambda: orchestrator.config).available_skills)
print(json.dumps({"skills": skills, "subagents": subagents, "main_prompt": load_system_prompt("cli")}))
