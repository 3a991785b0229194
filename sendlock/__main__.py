from resolver.cli import script

script()
