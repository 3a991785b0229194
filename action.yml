name: sendlock
description: Check the lock, fill the cache from it, and verify every byte.
branding:
  icon: lock
  color: blue

inputs:
  working-directory:
    description: Where to look for .fullsend and sendlock.yaml, there or above.
    default: .
  fullsend-dir:
    description: One .fullsend directory, to take alone.
    default: ""
  cache-from:
    description: Bundles to try before the origins, one on each line.
    default: ""
  cache:
    description: Whether to keep the store in the Actions cache.
    default: "true"
  token:
    description: A token that can read the locked repositories on this GitHub server.
    default: ${{ github.token }}
  comment:
    description: Whether to post the access summary and the diff on the pull request. The token must be able to write there.
    default: "false"
  update:
    description: Whether to move the pins and keep one pull request open for that. The token must be able to open one.
    default: "false"

outputs:
  cache-key:
    description: What `sendlock cache key` prints.
    value: ${{ steps.key.outputs.key }}
  cache-hit:
    description: Whether the Actions cache had that key.
    value: ${{ steps.restore.outputs.cache-hit == 'true' }}

# Inputs reach the shell only through variables, so none is ever read as code.
runs:
  using: composite
  steps:
    - id: find
      name: Look for the job's own uv
      shell: bash
      run: echo "uv=$(command -v uv)" >>"$GITHUB_OUTPUT"

    - id: uv
      if: steps.find.outputs.uv == ''
      uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      with:
        version: latest-known # This commit holds that release's checksum.
        # On another server, the job's token is not github.com's to see.
        github-token: ${{ github.server_url == 'https://github.com' && github.token || '' }}
        enable-cache: false
        add-problem-matchers: false
        ignore-empty-workdir: true

    # A Python that uv downloads runs from any folder and on any distribution, which setup-python's does not.
    - id: install
      name: Install sendlock
      shell: bash
      run: |
        home="$RUNNER_TEMP/sendlock"
        mkdir -p "$home/bin"
        # Outside the checkout, no uv.toml of a pull request can choose what is installed.
        cd "$home"
        # The CEL library has no build for a later Python, or for musl.
        uv venv --quiet --no-project --allow-existing --python 3.14 venv
        [[ $OSTYPE != *musl* ]] || { echo cel-expr-python >excluded.txt && export UV_EXCLUDE=excluded.txt; }
        python=venv/bin/python
        [[ -d venv/bin ]] || python=venv/Scripts/python.exe
        uv pip install --quiet --python "$python" --require-hashes --only-binary :all: --no-deps \
          --requirements "$GITHUB_ACTION_PATH/action-requirements.txt"
        # sendlock is pure Python, so a copy installs it with no build tool to download.
        packages=$("$python" -I -c 'import sysconfig; print(end=sysconfig.get_path("purelib"))')
        cp -R "$GITHUB_ACTION_PATH"/{sendlock,resolver,lockfiles} "$packages"
        # Only the command goes on the PATH, so later steps keep their own Python.
        # -I keeps a module in the checkout from standing in for Python's own.
        printf '#!/usr/bin/env bash\nexec %q -I -m sendlock "$@"\n' "$PWD/$python" >bin/sendlock
        chmod +x bin/sendlock
        [[ -d venv/bin ]] || printf '%s\r\n' '@"%~dp0..\venv\Scripts\python.exe" -I -m sendlock %*' >bin/sendlock.cmd
        echo "$home/bin" >>"$GITHUB_PATH"

    - id: key
      name: Find the cache key
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FULLSEND_DIR: ${{ inputs.fullsend-dir }}
      run: |
        key=$(sendlock cache key ${FULLSEND_DIR:+"--fullsend-dir=$FULLSEND_DIR"})
        echo "key=$key" >>"$GITHUB_OUTPUT"
        echo "SENDLOCK_CACHE_DIR=${SENDLOCK_CACHE_DIR:-$RUNNER_TEMP/sendlock/store}" >>"$GITHUB_ENV"

    # Blobs and proofs are hashed whenever they are used. The index and the stamps stay behind.
    - id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        key: ${{ steps.key.outputs.key }}
        path: |
          ${{ env.SENDLOCK_CACHE_DIR }}/blobs
          ${{ env.SENDLOCK_CACHE_DIR }}/proofs

    # This comes before the checks, so that a pull request that fails them is explained too.
    - id: comment
      name: Post the access summary
      if: inputs.comment == 'true' && github.event.pull_request
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FULLSEND_DIR: ${{ inputs.fullsend-dir }}
        CACHE_FROM: ${{ inputs.cache-from }}
        GH_TOKEN: ${{ inputs.token }}
        BASE: ${{ github.event.pull_request.base.sha }}
        NUMBER: ${{ github.event.pull_request.number }}
      run: |
        export SENDLOCK_CACHE_FROM="${CACHE_FROM:-${SENDLOCK_CACHE_FROM:-}}"
        git cat-file -e "$BASE^{commit}" 2>/dev/null || git fetch --quiet --no-tags --depth=1 origin "$BASE"
        # Each project in the repository keeps one comment, which the marker finds again.
        marker="<!-- sendlock $(git hash-object --stdin <<<"$(git rev-parse --show-prefix) $FULLSEND_DIR") -->"
        body=$(mktemp)
        echo "$marker" >"$body"
        sendlock diff "$BASE" --format markdown ${FULLSEND_DIR:+"--fullsend-dir=$FULLSEND_DIR"} >>"$body"
        cat "$body" >>"$GITHUB_STEP_SUMMARY"
        post() {
          ours=".comments | map(select(.viewerDidAuthor and (.body | startswith(\"$marker\")))) | last | .url // empty"
          url=$(gh pr view "$NUMBER" --repo "$GITHUB_REPOSITORY" --json comments --jq "$ours") || return
          if [[ -n $url ]]; then
            gh api --silent --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/${url##*-}" --field "body=@$body"
          elif grep -q '^### ' "$body"; then
            gh api --silent "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --field "body=@$body"
          fi
        }
        post || echo "::warning::The token cannot comment, as on a fork's pull request. The job's summary has the text."

    - id: check
      name: Check, fetch and verify
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FULLSEND_DIR: ${{ inputs.fullsend-dir }}
        CACHE_FROM: ${{ inputs.cache-from }}
        GH_TOKEN: ${{ inputs.token }}
      run: |
        export SENDLOCK_CACHE_FROM="${CACHE_FROM:-${SENDLOCK_CACHE_FROM:-}}"
        # fullsend's workflow runs a committed cache as it is, so that is checked before `fetch` can repair it.
        sendlock verify --if-vendored ${FULLSEND_DIR:+"--fullsend-dir=$FULLSEND_DIR"}
        sendlock lock --check ${FULLSEND_DIR:+"--fullsend-dir=$FULLSEND_DIR"}
        sendlock fetch ${FULLSEND_DIR:+"--fullsend-dir=$FULLSEND_DIR"}
        sendlock verify ${FULLSEND_DIR:+"--fullsend-dir=$FULLSEND_DIR"}

    # Saved now and not when the job ends, so nothing that an agent does later can reach the cache.
    - id: save
      if: inputs.cache == 'true' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        key: ${{ steps.key.outputs.key }}
        path: |
          ${{ env.SENDLOCK_CACHE_DIR }}/blobs
          ${{ env.SENDLOCK_CACHE_DIR }}/proofs

    - id: update
      name: Propose the newer pins
      if: inputs.update == 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FULLSEND_DIR: ${{ inputs.fullsend-dir }}
        GH_TOKEN: ${{ inputs.token }}
      run: |
        if [[ -n $(git status --porcelain) ]]; then
          echo "::error::The checkout has changes that are not committed, which would go into the pull request."
          exit 1
        fi
        only=(${FULLSEND_DIR:+"--fullsend-dir=$FULLSEND_DIR"})
        sendlock update "${only[@]}"
        [[ -n $(git status --porcelain) ]] || exit 0
        # Skills whose installed copies are committed move with their lock.
        sendlock verify --quiet "${only[@]}" 2>/dev/null || sendlock install --frozen "${only[@]}"
        body=$(mktemp)
        sendlock diff --format markdown "${only[@]}" >"$body"
        # Each project in the repository keeps one branch.
        project="$(git rev-parse --show-prefix)$FULLSEND_DIR"
        branch="sendlock/update${project:+-$(git hash-object --stdin <<<"$project" | cut -c1-8)}"
        git switch --quiet --detach
        git add --all
        git -c user.name="github-actions[bot]" -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
          commit --quiet --message "Update pins"
        git push --quiet --force origin "HEAD:refs/heads/$branch"
        ours='map(select(.isCrossRepository | not)) | first | .number // empty'
        number=$(gh pr list --repo "$GITHUB_REPOSITORY" --head "$branch" --json number,isCrossRepository --jq "$ours")
        if [[ -n $number ]]; then
          gh pr edit "$number" --repo "$GITHUB_REPOSITORY" --body-file "$body"
        else
          gh pr create --repo "$GITHUB_REPOSITORY" --head "$branch" --base "$GITHUB_REF_NAME" \
            --title "Update pins${project:+ in $project}" --body-file "$body"
        fi
