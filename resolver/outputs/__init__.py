"""What we write besides the locks: fullsend's cache, staged builds and installed skills."""
