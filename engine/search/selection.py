"""Which method a search uses, and which images a caller means."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Ids
from engine.errors import BadRequestError
from engine.images import is_id, record_named
from engine.methods import by_preference, check_method, load_method
from engine.search.request import MAX_RESULTS, Options
from store.view import View


class EmptyIndexError(BadRequestError):
    """The index has no method yet, since nothing was ever added to it."""


def choose_method(view: View, options: Options) -> tuple[str, list[str]]:
    """The wanted method, or the best of those that cover most; and a note if that is not all."""
    held, wanted = by_preference(view.methods()), options.method
    if wanted is not None and wanted not in held:
        check_method(wanted)
        raise BadRequestError(
            f"the index does not hold method {wanted}: run `lookalike build --method {wanted}`"
        )
    if not held:
        raise EmptyIndexError("the index is empty: run `lookalike build FOLDER`")
    held = [wanted] if wanted else held
    if options.text or options.without:
        if not (held := [name for name in held if load_method(name).reads_text]):
            raise BadRequestError(
                f"method {wanted} does not read words: leave it out"
                if wanted
                else "searching by words needs a model: run `lookalike build --method words`"
            )
    elif options.colour:  # the regions of a method that reads text follow things, and not colours
        held.sort(key=lambda name: load_method(name).reads_text)
    name = max(held, key=view.covered)
    covered, count = view.covered(name), view.count()
    note = f"method {name} covers only {covered:,} of {count:,} images so far"
    return name, [f"{note}: `lookalike build` describes the rest"] if covered < count else []


def resolve(view: View, names: Sequence[int | str]) -> tuple[Ids, list[int | str]]:
    """The sorted ids of the caller's ids and keys, and those of them that name no image."""
    if len(names) > MAX_RESULTS:
        raise BadRequestError(f"ids takes at most {MAX_RESULTS} ids, not {len(names)}")
    found, missing = set(), list[int | str]()
    for name in names:
        if not (is_id(name) or isinstance(name, str)):
            raise BadRequestError(f"bad id {str(name)[:60]!r}: expected a whole number or a key")
        if record := record_named(view, name):
            found.add(record.id)
        else:
            missing.append(str(name) if isinstance(name, str) else int(name))
    return np.array(sorted(found), np.int64), missing
