"""Runs `sendlock lock` in forked children, which saves starting Python for each, and signals them midway.

Each line of input is an order: `cwd`, `env`, `signal`, and either `call` or `seconds`. With `call`, the child signals
itself at that call to the system's file functions. The answer is its exit status, and the calls or seconds it took.
"""

import json
import os
import signal
import sys
import time
from importlib import import_module

from resolver.cli import main

WATCHED = ("open", "write", "fsync", "mkdir", "rename", "replace", "unlink", "chmod")
PRELOADED = ("cli.commands.lock", "pipeline.locking", "sources.http", "sources.git.packs", "store.index")


def be_the_victim(order, report):
    calls = 0

    def watch(function):
        def watched(*args, **kwargs):
            nonlocal calls
            calls += 1
            if calls == order.get("call"):
                signal.raise_signal(order["signal"])
            return function(*args, **kwargs)

        return watched

    write = os.write
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    for name in WATCHED:
        setattr(os, name, watch(getattr(os, name)))
    status = main(["lock", "--quiet"])
    write(report, b"%d" % calls)
    os._exit(status)


def carry_out(order):
    answer, report = os.pipe()
    started = time.monotonic()
    if not (child := os.fork()):
        be_the_victim(order, report)
    os.close(report)
    if "seconds" in order:
        time.sleep(order["seconds"])
        os.kill(child, order["signal"])
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with open(answer, "rb") as calls:
        return {"status": status, "calls": int(calls.read() or 0), "seconds": time.monotonic() - started}


if __name__ == "__main__":
    for module in (*(f"resolver.{name}" for name in PRELOADED), "httpcore", "tomllib", "tomli_w"):
        import_module(module)
    for line in sys.stdin:
        print(json.dumps(carry_out(json.loads(line))), flush=True)
