"""Runs sendlock in forked children, which saves starting Python for each, and signals them midway.

Each line of input is an order: `cwd`, `env`, `args` (or else `lock`), `signal`, and one of `seconds`, `early`, `late`
and `onto`. With `early` or `late`, the child signals itself at that call to the system's file functions. Late calls are
the writes from the start of the journal, since the number before it varies. With `onto`, the signal comes just before a
rename onto that name. The answer is the child's exit status, and the calls and seconds that it took.
"""

import json
import os
import pkgutil
import signal
import sys
import time
from importlib import import_module

import resolver
from resolver.cli import main

WATCHED = ("open", "write", "fsync", "mkdir", "rename", "replace", "unlink", "chmod", "link", "rmdir")
PRELOADED = ("httpcore", "tomllib", "tomli_w", "networkx")


def be_the_victim(order, report):
    calls = {"early": 0, "late": 0}

    def watch(function):
        def watched(*args, **kwargs):
            phase = "late" if calls["late"] or str(args[0]).endswith(".sendlock-journal") else "early"
            if phase == "late" and function.__name__ in ("open", "fsync"):
                return function(*args, **kwargs)
            is_onto = function.__name__ == "replace" and os.path.basename(args[1]) == order.get("onto")
            calls[phase] += 1
            if calls[phase] == order.get(phase) or is_onto:
                signal.raise_signal(order["signal"])
            return function(*args, **kwargs)

        return watched

    write = os.write
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    for name in WATCHED:
        setattr(os, name, watch(getattr(os, name)))
    status = main(order.get("args", ["lock"]))
    write(report, json.dumps(calls).encode())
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
        return {"status": status, "seconds": time.monotonic() - started, **json.loads(calls.read() or "{}")}


if __name__ == "__main__":
    own = [each.name for each in pkgutil.walk_packages(resolver.__path__, "resolver.") if "__main__" not in each.name]
    for module in (*own, *PRELOADED):
        import_module(module)
    for line in sys.stdin:
        print(json.dumps(carry_out(json.loads(line))), flush=True)
