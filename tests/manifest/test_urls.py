"""What a URL means, and which ones the allow-list admits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location, is_url, locate, split_pin

COMMIT = "c" * 40


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("raw.githubusercontent.com/o/r/v1/a/b%20c.md", ("github.com", "o/r", "v1", "a/b c.md", "raw", "github")),
        ("raw.githubusercontent.com/o/r/refs/tags/v1/a", ("github.com", "o/r", "refs/tags/v1", "a", "raw", "github")),
        ("GitHub.com:443/o/r.git/tree/v1//./a/", ("github.com", "o/r", "v1", "a", "tree", "github")),
        ("github.com/o/r/tree/feature%2Fx/a%2Fb", ("github.com", "o/r", "feature/x", "a/b", "tree", "github")),
        (f"ghe.test/o/r/blob/{COMMIT.upper()}/a?x=1", ("ghe.test", "o/r", COMMIT, "a", "blob", "github")),
        ("git.test:8443/g/sub/r/-/tree/v1/a", ("git.test:8443", "g/sub/r", "v1", "a", "tree", "gitlab")),
        ("tea.test/o/r/src/branch/main/a", ("tea.test", "o/r", "refs/heads/main", "a", "tree", "gitea")),
    ],
)
def test_forms(url, parts):
    assert locate(f"https://{url}") == parts


@pytest.mark.parametrize("url", ["example.test/a.yaml", "github.com/o/r/tree", "github.com/o%2Fx/r/tree/v1/a"])
def test_anything_else_is_a_plain_download(url):
    assert locate(f"https://{url}") is None


@pytest.mark.parametrize("text", ["http://h/a", "https://u@h/a", "https:///a", "https://h/%zz", "https://h/a\n", "h/a"])
def test_what_fullsend_takes_for_a_path(text):
    assert not is_url(text)


def test_a_pin_follows_the_last_hash_sign():
    assert split_pin(f"https://h/a#b#sha256={'A' * 64}") == ("https://h/a#b", "a" * 64)


names = st.text("ab %#?+@é", min_size=1, max_size=4)


@given(
    st.sampled_from([("github.com", "o/r", "github"), ("git.test", "g/sub/r", "gitlab")]),
    st.sampled_from(["", "refs/heads/", "refs/tags/"]),
    st.lists(names, min_size=1, max_size=3).map("/".join),
    st.lists(names, max_size=3).map("/".join),
    st.sampled_from(["raw", "tree", "blob"]),
)
def test_a_location_survives_being_spelled_as_a_url(home, namespace, ref, path, view):
    location = Location(home[0], home[1], namespace + ref, path, view, home[2])
    assert is_url(location.url)
    assert locate(location.url) == location


@pytest.mark.parametrize("url", ["GitHub.com/ACME/x", "github.com/%61cme/x", "github.com//acme/./x"])
def test_spellings_of_an_allowed_url(url):
    assert AllowList(["https://github.com/acme/"]).allows(f"https://{url}")


@pytest.mark.parametrize(
    "url",
    [
        *("github.com/acme", "github.com/acme-x/y", "github.com:443/acme/x", "github.com.evil.test/acme/x"),
        *(
            "github.com/acme/../b/x",
            "github.com/acme/%2e%2e/b",
            "github.com/acme/..%2fb",
            "github.com/b/r/../../acme/x",
        ),
        *("github.com/acme/a%5cb", "github.com/acme/%252e%252e/b", "github.com@evil.test/acme/x"),
    ],
)
def test_look_alikes_of_an_allowed_url(url):
    assert not AllowList(["https://github.com/acme/"]).allows(f"https://{url}")
