# The agent's definition, policy and script come from the base.
base: https://raw.githubusercontent.com/example/kit/16e28524ce24d3b8262f6ae74d146d285a128347/harness/writer.yaml#sha256=84c9269e0edc58e8a783e716944fe5b99cf5712aeaa8f565ef1b2a04f782988b
description: Drafts the notes for the next release.
allowed_remote_resources:
  - https://github.com/example/kit/
skills:
  # This skill depends on plain-words. One of its files is replaced with ours.
  - https://github.com/example/kit/tree/16e28524ce24d3b8262f6ae74d146d285a128347/skills/changelog#sha256=3571fda6958361c3d6488a055e98daa12ccfedd3515f6718acf6e606e1d82463:
      references/headings.md: overrides/headings.md
