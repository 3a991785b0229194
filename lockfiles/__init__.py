"""The lock model, its digests and its two file formats. Nothing here opens a file or a socket."""
