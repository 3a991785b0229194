"""What sendlock writes besides the locks: builds and bundles, and the staged files that installs share with them."""
