"""Where bytes come from: URLs, the allow-list, HTTP, git, bundles and registries."""
