"""Which method a search uses, and which images it may return."""

import os
from collections.abc import Sequence

import numpy as np

from engine.arrays import Ids
from engine.errors import BadRequestError
from engine.methods import BASELINES, METHODS
from engine.search.query import get_record, is_id
from engine.search.request import MAX_RESULTS, Filters
from store.records import overlap
from store.view import View


def choose_method(view: View, wanted: str | None) -> tuple[str, list[str]]:
    """The wanted method, or the best of those that cover most; and a note if that is not all."""
    held = [name for name in METHODS | BASELINES if name in view.methods()]
    if wanted is not None and wanted not in METHODS | BASELINES:
        raise BadRequestError(f"unknown method {wanted[:60]!r}: choose from {', '.join(METHODS)}")
    if wanted is not None and wanted not in held:
        raise BadRequestError(
            f"the index does not hold method {wanted}: run `lookalike build --method {wanted}`"
        )
    if not held:
        raise BadRequestError("the index is empty: run `lookalike build FOLDER`")
    name = wanted or max(held, key=view.covered)
    covered, count = view.covered(name), view.count()
    note = f"method {name} covers only {covered:,} of {count:,} images: run `lookalike build`"
    return name, [note] if covered < count else []


def select(view: View, filters: Filters, among: Ids | None = None) -> Ids | None:
    """The sorted ids that pass the filters, or None if every image does."""
    if not filters.filtered:
        return among
    under = filters.under and _folder(view, filters.under)
    passed = view.select(
        under, filters.after, filters.before, filters.min_side, filters.format or None
    )
    return passed if among is None else np.intersect1d(passed, among, assume_unique=True)


def existing(view: View, ids: Sequence[int]) -> Ids:
    """The caller's ids, checked and sorted."""
    if len(ids) > MAX_RESULTS:
        raise BadRequestError(f"ids takes at most {MAX_RESULTS} ids, not {len(ids)}")
    if strays := [id for id in ids if not is_id(id)]:
        raise BadRequestError(f"bad id {str(strays[0])[:60]!r}: expected a whole number")
    return np.array(sorted({get_record(view, id).id for id in ids}), np.int64)


def _folder(view: View, name: str) -> str:
    """A relative name is tried from the working folder, then from each root and its parent."""
    roots = [os.fsdecode(root.path) for root in view.roots()]
    for start in ("", *roots, *map(os.path.dirname, roots)):
        folder = os.path.realpath(os.path.join(start, os.path.expanduser(name)))
        # One that is gone, as on an unmounted drive, still counts if the index knows it.
        if _touches_a_root(view, os.fsencode(folder)) and (
            os.path.isdir(folder) or len(view.select(folder))
        ):
            return folder
    raise BadRequestError(f"under {name!r} is none of the indexed folders, nor a folder in one")


def _touches_a_root(view: View, folder: bytes) -> bool:
    return any(overlap(root.path, folder) for root in view.roots())
