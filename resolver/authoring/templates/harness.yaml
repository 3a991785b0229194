---
# The {{name}} agent. Its instructions are in agents/{{name}}.md.
agent: agents/{{name}}.md
description: {{description}}
role: {{role}}
slug: {{slug}}
image: {{image}}
policy: policies/base.yaml
providers:
{{providers}}
openshell:
  profiles:
{{profiles}}
host_files:
  - src: ${GOOGLE_APPLICATION_CREDENTIALS}
    dest: /tmp/.gcp-credentials.json
  - src: ${GCP_OIDC_TOKEN_FILE}
    dest: /sandbox/workspace/.gcp-oidc-token
    optional: true
model: {{model}}
effort: {{effort}}
post_script: scripts/post-{{name}}.sh
{{validation_loop}}env:
  runner:
    FULLSEND_FORGE: github
    GH_TOKEN: ${GH_TOKEN}
    ISSUE_URL: ${GITHUB_ISSUE_URL}
  sandbox:
    ANTHROPIC_VERTEX_PROJECT_ID: ${ANTHROPIC_VERTEX_PROJECT_ID}
    CLAUDE_CODE_USE_VERTEX: "1"
    CLOUD_ML_REGION: ${CLOUD_ML_REGION}
    FULLSEND_FORGE: github
    GH_TOKEN: ${GH_TOKEN}
    GOOGLE_APPLICATION_CREDENTIALS: /tmp/.gcp-credentials.json
    ISSUE_NUMBER: ${ISSUE_NUMBER}
    ISSUE_URL: ${GITHUB_ISSUE_URL}
    REPO_FULL_NAME: ${REPO_FULL_NAME}
timeout_minutes: {{timeout_minutes}}
trigger: {{trigger}}
