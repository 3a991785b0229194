"""Commands that judge a project and change nothing in it: verify, lint and classify."""
