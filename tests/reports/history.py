from tests.support.checkout import git


def commit_all(project, message="Lock"):
    if not (project.root / ".git").exists():
        git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "--message", message)


def changed_files(project, *arguments):
    """What `diff` reports, by path. It must have had no problem."""
    document = project.run("diff", "--json", *arguments).json
    assert document["problems"] == []
    return {file["path"]: file for resource in document["resources"] for file in resource["files"]}
