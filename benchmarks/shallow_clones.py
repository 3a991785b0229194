"""Clone each repository of a list at depth 1, eight at a time: what a search of many projects takes without us."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def clone(name: str) -> None:
    subprocess.run(["git", "clone", "--quiet", "--depth=1", f"https://github.com/{name}", f"clones/{name}"], check=True)


with ThreadPoolExecutor(8) as threads:
    list(threads.map(clone, Path(sys.argv[1]).read_text().split()))
