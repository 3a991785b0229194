"""Rows of text as aligned columns."""

from collections.abc import Iterable, Sequence

from resolver.cli.console import printable


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    """Align the rows in columns. Control characters are spelled out first, since that makes a cell wider."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells]
