import yaml

KIT_PREFIX = "https://raw.githubusercontent.com/acme/kit/"
BLOB = "https://github.com/acme/kit/blob/main/harness/lint.yaml"


def loaded(project, path="config.yaml"):
    return next(yaml.safe_load_all(project.read(path)))


def refusal(project, *args, expect=1):
    """The one error of a command that must fail, with a hint, and write nothing."""
    __tracebackhide__ = True
    before = project.snapshot()
    problems = project.run("agent", *args, "--json", expect=expect).json["problems"]
    (problem,) = (problem for problem in problems if problem["severity"] == "error")
    assert problem["hint"]
    assert project.snapshot() == before
    return problem
