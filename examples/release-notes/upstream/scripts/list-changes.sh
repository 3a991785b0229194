#!/bin/sh
set -eu
git log --format='%h %s' "$(git describe --tags --abbrev=0)..HEAD" >changes.txt
