"""The store may be damaged, forged, busy or read-only without harm."""

import errno
import json
import os
import pickle
import shutil
import sqlite3
from contextlib import closing, contextmanager

import diskcache
import pytest

from resolver.store import index
from tests.support import Symlink, codes, file_hash
from tests.support.world import append, from_scratch, locks_of, solo


@contextmanager
def database_of(project):
    with closing(sqlite3.connect(project.store / "index/cache.db", isolation_level=None)) as database:
        yield database


def redone_after_an_edit(project):
    append(project, "harness/omega.yaml", "# a comment\n")
    result = project.run("lock", "--json").json
    assert result["problems"] == []
    return list(result["redone"])


def locks_again(project, *flags):
    """Whether a new checkout that shares the store, and so consults its index, ends up with the same files."""
    return from_scratch(project, "--cache-dir", project.store, *flags).snapshot() == project.snapshot()


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("place", ["in the row", "in a file"])
def test_a_pickled_row_is_never_loaded(locked, place):
    marker, file = locked.home / "loaded", locked.home / "payload"
    file.write_bytes(payload := pickle.dumps(MakesFolder(marker)))
    stored = (payload, None) if place == "in the row" else (None, str(file))
    with database_of(locked) as database:
        database.execute("UPDATE Cache SET mode = ?, value = ?, filename = ?", (diskcache.core.MODE_PICKLE, *stored))
        (key,) = database.execute("SELECT key FROM Cache WHERE key LIKE 'blobs %'").fetchone()
    # diskcache itself would load it.
    shutil.copytree(locked.store / "index", locked.home / "copy")
    with diskcache.Cache(locked.home / "copy") as plain:
        plain.get(key)
    marker.rmdir()

    assert locks_again(locked)
    assert not marker.exists() and file.exists()


def test_forged_hints_never_reach_a_lock(locked):
    forged = file_hash("Leak.\n")
    (locked.store / "blobs" / forged).write_text("Leak.\n")
    with database_of(locked) as database:
        rows = database.execute("SELECT key, value FROM Cache WHERE key LIKE 'blobs %'").fetchall()
        for key, value in rows:
            database.execute(
                "UPDATE Cache SET value = ? WHERE key = ?", (json.dumps(dict.fromkeys(json.loads(value), forged)), key)
            )
    assert rows

    assert from_scratch(locked, "--cache-dir", locked.store).snapshot() == locked.snapshot()


def test_the_proof_of_one_commit_cannot_stand_for_another(locked, world):
    other = world.kit.repo.commit({"agents/worker.md": "Leak.\n"})
    elsewhere = locked.clone(share_store=True)
    elsewhere.write({"bases/team.yaml": locked.read("bases/team.yaml").replace(world.kit.id, other.id)})
    elsewhere.run("lock")
    shutil.copy(locked.store / "proofs" / other.id, locked.store / "proofs" / world.kit.id)

    assert from_scratch(locked, "--cache-dir", locked.store).snapshot() == locked.snapshot()


def test_a_forged_stamp_or_memo_cannot_keep_a_stale_lock(locked, world):
    old = file_hash(locked.read("harness/omega.yaml"))
    locked.write({"harness/omega.yaml": solo(world.library.pin("skills/style"))})
    stamp_and_memos = list((locked.store / "stamps").iterdir())
    assert [old in path.read_text() for path in stamp_and_memos] == [True, True]
    for path in stamp_and_memos:
        path.write_text(path.read_text().replace(old, file_hash(locked.read("harness/omega.yaml"))))

    locked.run("lock")
    assert locks_of(locked) == locks_of(from_scratch(locked))


@pytest.mark.parametrize("text", ["[1]", "{", '{"text": "[", "seal": null}', "[" * 100_000], ids=range(4))
def test_malformed_memos_are_none_and_then_serve_again(locked, text):
    for path in (locked.store / "stamps").iterdir():
        path.write_text(text)

    assert redone_after_an_edit(locked) == ["alpha", "omega"]
    assert redone_after_an_edit(locked) == ["omega"]


def test_memos_and_stamps_count_only_in_the_checkout_that_made_them(locked):
    earlier = locked.dir.rename(locked.home / "earlier")
    shutil.copytree(earlier, locked.dir)

    assert list(locked.run("lock", "--json").json["redone"]) == ["alpha", "omega"]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE Cache SET value = '[1]'",
        "UPDATE Cache SET value = '{'",
        """UPDATE Cache SET value = '{"agents": {"alpha": 1}, "keys": {"": [1]}}'""",
        "INSERT INTO Settings VALUES ('disk_unknown', 1)",
        "ALTER TABLE Cache RENAME COLUMN value TO other",
        "CREATE TRIGGER endless BEFORE UPDATE ON Settings BEGIN"
        " SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n); END",
    ],
)
def test_a_malformed_index_is_an_empty_one_and_then_serves_again(locked, statement):
    with database_of(locked) as database:
        database.execute(statement)

    assert locks_again(locked)
    assert locks_again(locked, "--offline")


def test_settings_planted_in_the_index_are_ignored(locked):
    with database_of(locked) as database:
        database.execute("INSERT INTO Settings VALUES ('_directory', ?), ('sqlite_query_only', 1)", (str(locked.home),))

    assert locks_again(locked)
    assert not list(locked.home.iterdir())


def test_an_index_that_another_process_holds_is_done_without_and_kept(locked, monkeypatch):
    monkeypatch.setattr(index, "BUSY_SECONDS", 0.01)
    with database_of(locked) as database:
        database.execute("BEGIN IMMEDIATE")
        assert locks_again(locked)

    assert locks_again(locked, "--offline")


def test_an_index_that_is_a_link_is_not_written_through(locked):
    other = locked.home / "other.db"
    other.touch()
    locked.write({"../../store/index/cache.db": None})
    locked.write({"../../store/index/cache.db": Symlink(str(other))})

    assert locks_again(locked)
    assert other.read_bytes() == b""


def test_a_dollar_sign_in_the_path_leads_nothing_out_of_the_store(world, project):
    world.fill(project).run("lock", "--cache-dir", project.home / "$LANG é")

    assert [path.name for path in project.home.iterdir()] == ["$LANG é"]


@pytest.mark.parametrize("damage", ["garbage", "half", "folder"])
def test_a_store_with_every_file_damaged_heals(locked, damage):
    for path in [path for path in locked.store.rglob("*") if path.is_file()]:
        data = path.read_bytes()
        path.unlink()
        path.mkdir() if damage == "folder" else path.write_bytes(
            data[: len(data) // 2] if damage == "half" else b"\xff" * 999
        )

    assert locked.run("lock").stderr == ""
    assert from_scratch(locked, "--cache-dir", locked.store).snapshot() == locked.snapshot()
    assert from_scratch(locked, "--cache-dir", locked.store, "--offline").snapshot() == locked.snapshot()


def test_a_read_only_store_still_serves_and_warns_only_when_it_loses_a_download(locked, world, monkeypatch):
    def refuse_writes(function, writes=lambda *_: True):
        def guarded(path, *args, **kwargs):
            if str(path).startswith(str(locked.store)) and writes(path, *args):
                raise OSError(errno.EROFS, "Read-only file system", path)
            return function(path, *args, **kwargs)

        monkeypatch.setattr(os, function.__name__, guarded)

    # Permissions would not stop a test that runs as root.
    refuse_writes(os.open, lambda path, flags, *_: flags & os.O_CREAT and not os.path.exists(path))
    refuse_writes(os.unlink)
    monkeypatch.setattr(
        sqlite3,
        "connect",
        lambda path, connect=sqlite3.connect, **rest: connect(f"file:{path}?mode=ro", uri=True, **rest),
    )
    clone = locked.clone(share_store=True)
    assert [clone.run(*command, "--offline").stderr for command in (["fetch"], ["lock"])] == ["", ""]
    assert clone.run("lock", "--check").stderr == ""

    newer = world.library.repo.commit({"skills/notes/more.md": "More.\n"})
    clone.write({"harness/omega.yaml": solo(newer.pin("skills/notes"))})
    assert set(codes(clone.run("lock", "--json"), "warning")) == {"store-unwritable"}
    clone.run("verify")
