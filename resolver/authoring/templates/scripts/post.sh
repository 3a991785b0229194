#!/usr/bin/env bash
# Posts the result of the {{name}} agent as a comment. With POST_{{variable}}_DRY_RUN=1, prints it instead.
# This runs outside the sandbox, so it trusts nothing in the result until it has checked it.
set -euo pipefail

fail() {
  echo "post-{{name}}: $1" >&2
  exit 1
}

output=${FULLSEND_VALIDATED_ITERATION_DIR:-}
if [[ -z $output ]]; then
  last=-1
  for folder in iteration-*/output; do
    if [[ $folder =~ ^iteration-([0-9]+)/output$ ]] && ((10#${BASH_REMATCH[1]} > last)); then
      last=$((10#${BASH_REMATCH[1]}))
      output=$folder
    fi
  done
fi
result=$output/agent-result.json
[[ -n $output && -f $result && ! -L $result ]] || fail "the agent wrote no agent-result.json"

command -v jq > /dev/null || fail "jq is not installed"
jq --exit-status --slurp 'length == 1 and (.[0] |
  (keys - ["status", "summary", "comment"] == [])
  and (.status == "ok" or .status == "findings" or .status == "error")
  and (.summary | type == "string" and length >= 1 and length <= 200 and (test("[\r\n]") | not))
  and ((.status == "ok" and (has("comment") | not)) or (.comment | type == "string" and length <= 16384)))
' < "$result" > /dev/null || fail "$result does not match schemas/{{name}}-result.schema.json"

if [[ $(jq --raw-output .status < "$result") == ok ]]; then
  echo "post-{{name}}: status=ok, nothing to post"
  exit 0
fi

body=$(jq --raw-output '"**\(.summary)**\n\n\(.comment)"' < "$result")
if [[ ${POST_{{variable}}_DRY_RUN:-0} != 0 ]]; then
  printf '%s\n' "$body" "post-{{name}}: dry run, not posting"
  exit 0
fi

[[ ${ISSUE_URL:-} =~ ^https://[^/]+/([^/]+/[^/]+)/(issues|pull)/([0-9]+)([/?#].*)?$ ]] ||
  fail "ISSUE_URL must be the URL of an issue or a pull request"
printf '%s\n' "$body" | fullsend issues post-comment --tracker github \
  --project "${BASH_REMATCH[1]}" --number "${BASH_REMATCH[3]}" \
  --marker '<!-- fullsend:{{name}}-agent -->' --result -
