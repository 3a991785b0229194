"""Many projects in one run: those below a folder, or those in a list of repositories."""
