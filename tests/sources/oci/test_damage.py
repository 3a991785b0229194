"""A source is untrusted: whatever it holds, the run falls back to the origin and stores no wrong byte."""

import gzip
import io
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver.sources.oci import puller as source
from resolver.sources.oci.layers import MAX_LAYER_BYTES
from tests.support import as_reported, codes, file_hash

from .samples import Layout, stored, with_agent

TEXT, FORGED = b"Write.\n", b"Wr0te.\n"


@pytest.fixture
def layout(agent, tmp_path):
    agent.run("bundle", tmp_path / "kit")
    return Layout(tmp_path / "kit")


def falls_back(project, place, code="bundle-damaged"):
    """Returns the warning."""
    offline, online = project.clone(), project.clone()
    assert code in codes(offline.run("fetch", "--offline", "--cache-from", place, "--json", expect=1))
    assert stored(offline).items() <= stored(project).items()
    (warning,) = online.run("fetch", "--cache-from", place, "--json").json["problems"]
    assert (warning["code"], warning["severity"]) == (code, "warning")
    assert stored(online) == stored(project)
    assert online.snapshot() == project.snapshot()
    return warning["message"]


def serves_or_says_why(project, clone, place):
    """A damaged bundle gives every byte, or is named as the reason why not. Either way the clone ends whole."""
    offline = clone.run("fetch", "--offline", "--cache-from", place, "--json", expect=as_reported)
    if not offline.json["ok"]:
        assert any(code.startswith("bundle-") for code in codes(offline))
        clone.run("fetch", "--cache-from", place)
    assert stored(clone) == stored(project) != {}


def archive_of(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, data, fields in entries:
            entry = tarfile.TarInfo(name)
            for field, value in {"size": len(data), **fields}.items():
                setattr(entry, field, value)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def test_a_flipped_byte(agent, layout):
    path = layout.path(layout.layer_with(TEXT))
    path.write_bytes(path.read_bytes().replace(TEXT, FORGED))
    assert "does not have the digest" in falls_back(agent, layout.folder)
    assert agent.run("bundle", layout.folder, "--json").json["sent_blobs"] == 1
    agent.clone().run("fetch", "--offline", "--cache-from", layout.folder)


def test_a_flipped_byte_under_agreeing_oci_digests(agent, layout):
    layer = layout.layer_with(TEXT)
    layout.replace(layer, layout.path(layer).read_bytes().replace(TEXT, FORGED))
    assert "other bytes under the digest" in falls_back(agent, layout.folder)


def test_a_forgery_that_agrees_with_itself(agent, layout):
    layout.replace(layout.layer_with(TEXT), archive_of((f"blobs/{file_hash(FORGED)}", FORGED, {})))
    falls_back(agent, layout.folder, "bundle-incomplete")


def test_a_forged_lock_fails_although_a_bundle_has_its_bytes(agent, layout):
    layer = layout.layer_with(TEXT)
    genuine = layout.path(layer).read_bytes().removesuffix(bytes(1024))
    layout.manifest["annotations"][f"sendlock.holds.{layout.manifest['layers'].index(layer)}"] += (
        f" content:{file_hash(FORGED)[:12]}"
    )
    layout.replace(layer, genuine + archive_of((f"blobs/{file_hash(FORGED)}", FORGED, {})))
    clone = agent.clone()
    for name in ("sendlock.lock", "lock.yaml"):
        clone.write({name: clone.read(name).replace(file_hash(TEXT), file_hash(FORGED))})
    checked = clone.run("lock", "--check", "--offline", "--cache-from", layout.folder, "--json", expect=1)
    assert "stale-lock" in codes(checked)
    assert FORGED not in stored(clone).values()


def test_a_forged_proof_proves_nothing(agent, layout):
    layer = layout.layer_with(b"proofs/")
    layout.replace(layer, layout.path(layer).read_bytes().replace(b"100755 pre.sh", b"100644 pre.sh"))
    clone = agent.clone()
    assert "unproved" in codes(
        clone.run("lock", "--check", "--offline", "--cache-from", layout.folder, "--json", expect=1)
    )
    clone.run("lock", "--check", "--cache-from", layout.folder)


@pytest.mark.parametrize("size", [0, 700, 200_000])
def test_a_cut_off_archive(agent, tmp_path, size):
    agent.run("bundle", path := tmp_path / "kit.tar")
    path.write_bytes(path.read_bytes()[:size])
    assert "cut off" in falls_back(agent, path)
    agent.run("bundle", path)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("../../escaped", {}),
        ("blobs/../../escaped", {}),
        ("proofs/../../escaped", {}),
        ("{folder}/escaped", {}),
        (f"blobs/{file_hash(b'')}", {"type": tarfile.SYMTYPE, "linkname": "../../escaped"}),
        (f"blobs/{file_hash(b'')}", {"type": tarfile.LNKTYPE, "linkname": "../../escaped"}),
    ],
)
def test_an_entry_that_climbs_out_of_a_layer(agent, layout, tmp_path, name, fields):
    layout.replace(layout.layer_with(TEXT), archive_of((name.format(folder=tmp_path), b"", fields)))
    assert "which is no blob or proof" in falls_back(agent, layout.folder)
    assert not list(tmp_path.rglob("escaped"))


def test_an_entry_that_climbs_out_of_the_archive_is_never_written(agent, tmp_path):
    agent.run("bundle", path := tmp_path / "kit.tar")
    path.write_bytes(archive_of(("../escaped", b"x", {})).rstrip(b"\0").ljust(1024, b"\0") + path.read_bytes())
    clone = agent.clone()
    clone.run("fetch", "--offline", "--cache-from", path)
    assert stored(clone) == stored(agent)
    assert not list(tmp_path.rglob("escaped"))


def test_a_digest_that_climbs_out_of_the_folder(agent, layout):
    layout.layer_with(TEXT)["digest"] = "sha256:../../index.json"
    layout.save()
    assert "manifest is malformed" in falls_back(agent, layout.folder)


def test_a_layer_that_expands_past_the_limit(agent, layout):
    layout.replace(layout.layer_with(TEXT), gzip.compress(bytes(MAX_LAYER_BYTES + 1), 1))
    assert "a layer exceeds the limit of 64 MiB" in falls_back(agent, layout.folder)


def test_layers_that_together_pass_the_limit(agent, layout, monkeypatch):
    monkeypatch.setattr(source, "MAX_BUNDLE_BYTES", 100_000)
    assert "the bundle exceeds the limit" in falls_back(agent, layout.folder)


@pytest.mark.parametrize("fields", [{"size": -512}, {"type": tarfile.GNUTYPE_SPARSE}])
def test_an_entry_with_no_true_size(agent, layout, fields):
    entry = tarfile.TarInfo(f"blobs/{file_hash(b'')}")
    for field, value in fields.items():
        setattr(entry, field, value)
    start = archive_of((f"blobs/{file_hash(TEXT)}", TEXT, {}))[:1024]
    layout.replace(layout.layer_with(TEXT), start + entry.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    assert "not a plain tar archive" in falls_back(agent, layout.folder)


@pytest.mark.parametrize("header", [b"x" * 512, b"blobs/"], ids=["garbled", "cut off"])
def test_a_header_that_cannot_be_read_does_not_end_a_layer_in_silence(agent, layout, header):
    layout.replace(layout.layer_with(TEXT), archive_of((f"blobs/{file_hash(TEXT)}", TEXT, {}))[:1024] + header)
    assert "the header at byte 1024 cannot be read" in falls_back(agent, layout.folder)


def test_a_compressed_layer_serves(agent, layout):
    for layer in layout.manifest["layers"]:
        layout.replace(layer, gzip.compress(layout.path(layer).read_bytes(), 1))
    agent.clone().run("lock", "--check", "--offline", "--cache-from", layout.folder)


@pytest.mark.parametrize(("annotations", "code"), [({}, "bundle-missing"), ({"sendlock.bundle": "3"}, "bundle-newer")])
def test_another_kind_of_artifact(agent, layout, annotations, code):
    layout.manifest["annotations"] = annotations
    layout.save()
    falls_back(agent, layout.folder, code)


@pytest.mark.parametrize("fault", ["newer", "lost"])
def test_one_bundle_does_not_spoil_the_others_in_its_folder(agent, kit, layout, fault):
    if fault == "newer":
        layout.manifest["annotations"]["sendlock.bundle"] = "3"
        layout.save()
    else:
        layout.path(layout.index["manifests"][0]).unlink()
    smaller = with_agent(agent.sibling(), kit)
    moved = kit.repo.commit({"agents/other.md": "Other.\n"})
    other = with_agent(agent.sibling(), moved)
    # No tag in the folder is that of `smaller` alone, so it tries every bundle.
    agent.run("bundle", layout.folder, "--fullsend-dir", other.dir)
    assert codes(smaller.clone().run("fetch", "--offline", "--cache-from", layout.folder, "--json")) == []


def test_the_next_source_stands_in_for_a_damaged_one(agent, layout, tmp_path):
    agent.run("bundle", tmp_path / "kit.tar")
    for text in (TEXT, b"proofs/"):
        layout.path(layer := layout.layer_with(text)).unlink()
        layout.path(layer).touch()
    sources = ("--offline", "--json", "--cache-from", layout.folder, "--cache-from", tmp_path / "kit.tar")
    assert codes(agent.clone().run("fetch", *sources)) == ["bundle-damaged"]
    assert codes(agent.clone().run("lock", "--check", *sources)) == ["bundle-damaged", "origin-not-asked"]


JSON = st.sampled_from([None, True, -1, 0.5, 1e99, float("nan"), "", "sha256:", [], [[]], {}, {"mediaType": 1}])


@given(st.data())
def test_any_value_in_a_manifest(agent, tmp_path, data):
    clone = agent.clone()
    agent.run("bundle", clone.folder / "kit")
    layout = Layout(clone.folder / "kit")
    layer = layout.manifest["layers"][0]
    table = data.draw(
        st.sampled_from([layout.manifest, layout.manifest["config"], layer, layout.manifest["annotations"]])
    )
    table[data.draw(st.sampled_from(sorted(table)))] = data.draw(JSON)
    layout.save()
    serves_or_says_why(agent, clone, layout.folder)


@given(st.data())
def test_any_flipped_byte_in_an_archive(agent, data):
    clone = agent.clone()
    agent.run("bundle", path := clone.folder / "kit.tar")
    archive = bytearray(path.read_bytes())
    archive[data.draw(st.integers(-16_000, 8_000))] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(archive)
    checked = clone.run("lock", "--check", "--offline", "--cache-from", path, "--json", expect=as_reported)
    assert checked.json["ok"] or "unproved" in codes(checked)
    serves_or_says_why(agent, clone, path)
