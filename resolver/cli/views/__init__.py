"""Reports as lines of text, for the commands whose output takes more than a loop."""
