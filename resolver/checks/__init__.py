"""Commands that judge a project: `verify`, `lint`, `classify` and `audit`, and `approve`, which records a review."""
