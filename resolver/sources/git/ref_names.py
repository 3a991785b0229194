"""What the spelling of a ref says about whether it may move."""

import re

_FLOATING_TAG = r"\D*|(?:\D*[-_/@])?v?\d{1,3}(?:\.\d+)?(?:\.x)?"


def looks_like_id(ref: str) -> bool:
    """Whether the ref could be a commit id, whole or short."""
    return re.fullmatch("[0-9a-fA-F]{7,40}", ref) is not None


def abbreviates(ref: str, commit: str) -> bool:
    return looks_like_id(ref) and commit.startswith(ref.lower())


def is_floating(tag: str) -> bool:
    """Whether a tag is of the kind that publishers move, such as `v1`, `v1.2`, `kit-v1` or `latest`."""
    return re.fullmatch(_FLOATING_TAG, tag) is not None
