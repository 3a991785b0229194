agent: agents/writer.md
role: triage
description: Drafts text from a repository's history.
policy: policies/read-only.yaml
pre_script: scripts/list-changes.sh
timeout_minutes: 10
