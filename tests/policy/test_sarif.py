"""`lint` and `audit` write SARIF that code scanning can place and follow."""

from tests.policy.conftest import POLICY, as_base


def results(project, command):
    log = project.run(command, "--format", "sarif", expect=1).json
    (run,) = log["runs"]
    assert log["version"] == "2.1.0"
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == {each["ruleId"] for each in run["results"]}
    return run["results"]


def test_a_finding_is_on_the_users_line_and_outlives_a_move_of_the_pin(project, kit, first):
    as_base(project, first).run("lock")
    later = as_base(project.sibling(), kit.commit({"README.md": "Later.\n"}))
    later.run("lock")
    for each in project, later:
        each.write({POLICY: "require: [reviews]\ndeny: [acme/kit/agents]\n"})

    found = results(project, "audit")
    place = {
        "artifactLocation": {"uri": ".fullsend/harness/maps.yaml"},
        "region": {"startLine": project.read("harness/maps.yaml").partition("base:")[0].count("\n") + 1},
    }
    assert [each["locations"] for each in found] == [[{"physicalLocation": place}]] * 4
    prints = [[each["partialFingerprints"] for each in log] for log in (found, results(later, "audit"))]
    assert prints[0] == prints[1] and len(set(map(str, prints[0]))) == 4


def test_remote_text_makes_no_link_or_placeholder(project, first):
    as_base(project, first, **{"[a](b){0}": "x", "policy": "missing.yaml"})

    (unknown,) = (each for each in results(project, "lint") if each["ruleId"] == "unknown-key")
    assert unknown["level"] == "warning" and r"\[a\](b){{0}}" in unknown["message"]["text"]
