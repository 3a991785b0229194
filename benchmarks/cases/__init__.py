"""One module for each family of cases. Every module here is imported, so adding a file is enough."""
