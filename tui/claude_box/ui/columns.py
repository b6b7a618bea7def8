"""Fits a table's cells to the width that there is."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from textual.content import Content

from claude_box.frozen import Frozen

GAP = "  "


class Column(Frozen):
    title: str
    width: int
    """The least that it gets."""
    share: int = 0
    """Its part of the width that is left over."""
    right: bool = False
    keeps_end: bool = False
    """Cut a long value at its start: a host's end tells whose it is, and a path's what it is."""
    needs: int = 0
    """It is left out of a table narrower than this."""

    def fit(self, cell: Content, width: int) -> Content:
        if self.keeps_end and cell.cell_length > width:
            cell = cell[-width:]
            while cell.cell_length >= width:
                cell = cell[1:]
            cell = "…" + cell
        if self.right:
            return cell.right(width, ellipsis=True)
        return cell.truncate(width, ellipsis=True, pad=True)


def needing_room(columns: Sequence[Column], by_importance: Sequence[str]) -> list[Column]:
    """Makes each column need the width that it and the more important ones take together."""
    widths = {column.title: column.width + len(GAP) for column in columns}
    optional = [title for title in by_importance if title in widths]
    totals = dict(zip(optional, accumulate(map(widths.pop, optional)), strict=True))
    always = sum(widths.values()) - len(GAP)
    return [
        replace(column, needs=max(column.needs, always + totals[column.title]))
        if column.title in totals
        else column
        for column in columns
    ]


def lay_out(columns: Sequence[Column], cells: Sequence[Content], width: int) -> Content:
    shown = [pair for pair in zip(columns, cells, strict=True) if pair[0].needs <= width]
    spare = max(0, width + len(GAP) - sum(column.width + len(GAP) for column, _ in shown))
    shares = sum(column.share for column, _ in shown) or 1
    return Content(GAP).join(
        column.fit(cell, column.width + spare * column.share // shares) for column, cell in shown
    )
