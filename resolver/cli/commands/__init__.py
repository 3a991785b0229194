"""One module for each command, with `configure(parser)` and `run(args, console)`. Only the chosen one is imported."""

COMMANDS = {
    "Everyday commands": {
        "init": "pin, lock and vendor a project, and import other tools' skills",
        "skills": "add, remove, list and search skills for any agent tool",
        "install": "put the locked skills and subagents where agent tools read them",
        "lock": "resolve, write the locks and fill the cache",
        "fetch": "fill the cache from the lock",
        "verify": "check manifests and cached bytes against the lock, offline",
        "update": "move pins, hashes and locks together",
        "diff": "show what changed since a git revision",
    },
    "Write and inspect agents": {
        "agent": "create, register, tune and remove fullsend agents",
        "lint": "find mistakes before an agent runs",
        "build": "write an agent as it will run",
        "explain": "show which layer set each field",
        "classify": "tell a configured default agent from a custom one",
    },
    "Follow the graph": {
        "tree": "show what each agent and skill needs",
        "why": "show what uses a skill, URL, file, commit or image",
        "graph": "print the graph as Mermaid, DOT or JSON",
        "sbom": "print a CycloneDX bill of materials",
        "images": "list the container images that the agents run in",
    },
    "Look after pins": {
        "outdated": "list the pins that have something newer",
        "pin": "add missing pins, and turn branches into commits",
        "hash": "print the pin of a URL or path",
    },
    "Review under a policy": {
        "audit": "list what breaks the policy or lacks a review",
        "approve": "record that locked content has been reviewed",
    },
    "Carry the cache": {
        "vendor": "commit the cache, for fullsend's reusable workflow",
        "bundle": "carry the locked bytes to a file, folder or OCI registry",
        "cache": "look after the store and .fullsend-cache",
    },
    "Set up your shell": {
        "completion": "print a shell completion script",
    },
}
