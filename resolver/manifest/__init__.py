"""What both kinds of manifest share: addresses, forges, versions, the allow-list, frontmatter and the policy."""
