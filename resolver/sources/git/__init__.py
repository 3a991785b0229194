"""Git without the `git` program: protocol 2 over our HTTP client, and content proved from a commit id."""
