"""Commands that add to and remove from the user's manifests."""
