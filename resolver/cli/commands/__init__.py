"""One module for each command, with `configure(parser)` and `run(args, console)`. Only the chosen one is imported."""

COMMANDS = {
    "Lock and verify": {
        "init": "pin, lock and vendor a project, and import other tools' skills",
        "lock": "resolve, write the locks and fill the cache",
        "fetch": "fill the cache from the lock",
        "verify": "check manifests and cached bytes against the lock, offline",
        "vendor": "commit the cache, for fullsend's reusable workflow",
    },
    "Inspect an agent": {
        "build": "write an agent as it will run",
        "lint": "find mistakes before an agent runs",
        "explain": "show which layer set each field",
        "classify": "tell a configured default agent from a custom one",
    },
    "Follow the graph": {
        "tree": "show what each agent and skill needs",
        "why": "show what uses a skill, URL, file, commit or image",
        "graph": "print the graph as Mermaid, DOT or JSON",
        "diff": "show what changed since a git revision",
        "sbom": "print a CycloneDX bill of materials",
        "images": "list the container images that the agents run in",
    },
    "Review": {
        "audit": "list what breaks the policy or lacks a review",
        "approve": "record that locked content has been reviewed",
    },
    "Move pins": {
        "outdated": "list the pins that have something newer",
        "update": "move pins, hashes and locks together",
        "pin": "add missing pins, and turn branches into commits",
        "hash": "print the pin of a URL or path",
    },
    "Manage": {
        "agent": "create, register, tune and remove fullsend agents",
        "skills": "add, remove, list and search skills for any agent tool",
        "install": "put the locked skills and subagents where agent tools read them",
        "bundle": "carry the locked bytes to a file, folder or OCI registry",
        "cache": "look after the store and .fullsend-cache",
        "completion": "print a shell completion script",
    },
}
