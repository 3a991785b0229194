import json

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from hypothesis import example, given
from hypothesis import strategies as st
from packageurl import PackageURL

from tests.reports.locks import one_file, write_lock
from tests.support import config, harness, skill

SCHEMA = JsonStrictValidator(SchemaVersion.V1_6)


def components(result):
    """By reference, once the official schema has accepted the document and every reference leads somewhere."""
    assert SCHEMA.validate_str(result.stdout) is None
    found = {component["bom-ref"]: component for component in result.json["components"]}
    needs = {row["ref"]: row["dependsOn"] for row in result.json["dependencies"]}
    assert needs.keys() - {"project"} == found.keys() == {ref for refs in needs.values() for ref in refs}
    return {ref: component | {"needs": needs[ref]} for ref, component in found.items()}


def test_lists_each_resource_with_its_digest_and_its_needs(project, kit):
    found = components(project.run("sbom"))
    audit = found[url := kit.skills.tree("skills/audit")]

    assert len(found) == 9
    assert found["agent review"]["needs"] == [url, kit.base.raw("harness/base.yaml")]
    assert audit["needs"] == [kit.words.tree("skills/words")]
    assert audit["purl"] == f"pkg:github/acme/skills@{kit.skills.id}#skills/audit"
    assert audit["hashes"] == [{"alg": "SHA-256", "content": kit.skills.digest("skills/audit")}]


def test_the_schema_check_can_fail(project):
    assert SCHEMA.validate_str(json.dumps(project.run("sbom").json | {"serialNumber": "7"})) is not None


def test_the_same_inputs_give_the_same_bytes_anywhere(project, kit):
    first = project.run("sbom")
    clone = project.clone()
    before = clone.snapshot()

    assert clone.spawn("sbom", cwd=clone.dir, env={"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}).finish() == first
    assert clone.snapshot() == before
    assert project.run("sbom", "--json").json["sbom"] == first.json
    assert project.run("sbom", "--name", "shop").json["serialNumber"] != first.json["serialNumber"]


def test_images_are_listed_even_for_an_agent_with_nothing_remote(project):
    images = {"a": f"ghcr.io/acme/box:1.2@sha256:{'d' * 64}", "b": "localhost:5000/box", "c": "${IMAGE}"}
    project.write({f"harness/{n}.yaml": harness(agent="a.md", role="triage", image=images[n]) for n in images})

    found = components(project.run("sbom"))
    assert [found[found[f"agent {name}"]["needs"][0]].get("purl") for name in images] == [
        f"pkg:oci/box@sha256:{'d' * 64}?repository_url=ghcr.io/acme/box&tag=1.2",
        "pkg:oci/box?repository_url=localhost:5000/box",
        None,
    ]


def test_skills_other_forges_and_plain_downloads(forge, project):
    repo = forge.repo("team/sub/kit", "gitlab.com")
    commit = repo.commit({"my skills/é/SKILL.md": skill("accent")})
    repo.tag("v1.0.0")
    prompt = forge.file("https://files.example.test/a.md", "Go.\n")
    allowed = ["https://files.example.test/"]
    project.write(
        {
            "config.yaml": config(allow=allowed),
            "harness/a.yaml": harness(agent=prompt, role="triage", allowed_remote_resources=allowed),
            "../sendlock.yaml": f"skills: ['{commit.tree('my skills/é', 'v1.0.0')}']",
        }
    )
    project.run("lock")

    found = components(project.run("sbom"))
    file, folder = (PackageURL.from_string(found[found[e]["needs"][0]]["purl"]) for e in ("agent a", "skill accent"))
    assert (file.name, file.qualifiers["download_url"]) == ("a.md", "https://files.example.test/a.md")
    assert (folder.version, folder.subpath) == (commit.id, "my skills/é")
    assert folder.qualifiers == {"vcs_url": "git+https://gitlab.com/team/sub/kit"}


def test_a_stale_lock_is_refused(project, kit):
    project.write({"harness/review.yaml": project.read("harness/triage.yaml")})

    result = project.run("sbom", expect=1)
    assert result.stdout == ""
    assert "agent review differs from the lock" in result.stderr


def test_offline_without_the_bytes_points_to_the_way_that_works(project, kit):
    clone = project.clone()

    assert "--lock-only" in clone.run("sbom", "--offline", expect=1).stderr
    assert len(components(clone.run("sbom", "--offline", "--lock-only"))) == 9


@given(st.text(' "<>[]{}|^`%#?&é\\/a1', max_size=12))
@example(" ")
def test_any_url_gives_a_valid_document(project, tail):
    write_lock(project, one_file("a", "policy", url := f"https://example.test/{tail}"))

    found = components(project.run("sbom", "--lock-only"))
    # The values in a query are hidden, since one may be a token.
    (component,) = (found[ref] for ref in found if ref.partition("?")[0] == url.partition("?")[0])
    assert PackageURL.from_string(component["purl"]).type == "generic"
