"""Fits wanted moves of branches to the user's repositories as they are now."""

from collections.abc import Sequence
from pathlib import Path

from claude_box.changes.branches import repository
from claude_box.changes.steps import Fit
from claude_box.changes.timeline import Move


def fit(
    scratch: Path, untrusted: Sequence[Path], wanted: Sequence[Move], fits: tuple[Fit, ...]
) -> tuple[tuple[Move, ...], tuple[Fit, ...]]:
    """Returns the moves still to be made, all or none, and `fits` with their conflicts added."""
    moves, conflicts = [], {}
    for move in wanted:
        with repository.opened(move.git_folder, scratch, untrusted) as opened:
            if opened.tip(move.branch) != move.new:
                moves.append(move)
                if why := opened.obstacle(move):
                    conflicts[f"{move.git_folder}/refs/heads/{move.branch}"] = why
    first = fits[0]._replace(conflicts=fits[0].conflicts | conflicts)
    return () if conflicts else tuple(moves), (first, *fits[1:])
