"""Putting skills and subagents where agent tools read them, and knowing what each tool will load."""
