"""The locked bytes and their proof as an OCI artifact: in a file, a folder or a registry."""
