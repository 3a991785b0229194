"""YAML as nodes that know their position, typed readers over them, and edits that keep every other byte."""
