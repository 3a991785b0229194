# Both always run: a local skill may lie anywhere, and pre-commit shows no hook a deleted file.
- id: sendlock-check
  name: sendlock lock --check
  description: Fail if the lock does not follow from the manifests.
  entry: sendlock lock --check
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- id: sendlock-lint
  name: sendlock lint
  description: Find mistakes in harnesses, configs and skills.
  entry: sendlock lint
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
