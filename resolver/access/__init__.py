"""What an agent, skill, subagent or plugin may do, derived from the structure of its files."""
