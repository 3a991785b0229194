"""`lock`, `lock --check`, `fetch`, `verify` and `build`: one pipeline under different permissions."""
