"""The `metadata.json` of an entry in `.fullsend-cache/`. A `listing` is a folder's digests by path, or empty."""

import json
import re
from collections.abc import Mapping
from typing import Any

from lockfiles.digests import is_digest

FILE_NAME = "metadata.json"

TIMESTAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"


def render(digest: str, listing: Mapping[str, str]) -> bytes:
    """Return an entry's metadata. It has no URL or time and follows from the content, so any edit shows."""
    text = f'{{\n  "sha256": "{digest}"'
    if listing:
        rows = (
            f'    {{\n      "path": {json.dumps(path)},\n      "sha256": "{listing[path]}"\n    }}'
            for path in sorted(listing)
        )
        text += ',\n  "type": "directory",\n  "files": [\n' + ",\n".join(rows) + '\n  ],\n  "full_listing": true'
    return f"{text}\n}}".encode()


def describes(metadata: bytes, digest: str, listing: Mapping[str, str]) -> bool:
    """Whether this is our metadata for the entry, or fullsend's."""
    if metadata == render(digest, listing):
        return True
    fields = parse_object(metadata)
    return (
        fields.get("sha256") == digest
        and re.fullmatch(TIMESTAMP, str(fields.get("fetch_time"))) is not None
        and fields.get("type") == ("directory" if listing else None)
        and listing_in(metadata) == listing
    )


def listing_in(metadata: bytes) -> dict[str, str]:
    """The listing that the file claims. Empty if any of it is malformed."""
    try:
        listing = {row["path"].encode().decode(): row["sha256"] for row in parse_object(metadata)["files"]}
    except LookupError, TypeError, AttributeError, UnicodeError:
        return {}
    return listing if all(map(is_digest, listing.values())) else {}


def parse_object(data: bytes) -> dict[str, Any]:
    """Parse a JSON object as fullsend does. Bad JSON, even a byte-order mark, gives an empty object."""
    try:
        fields = json.loads(data.decode())
    except ValueError, RecursionError:
        return {}
    return fields if isinstance(fields, dict) else {}
