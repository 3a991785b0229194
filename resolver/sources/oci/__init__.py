"""Locked content as an OCI artifact, in a file, a folder or a registry. Nothing that is read from one is trusted."""
