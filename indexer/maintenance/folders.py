"""Changes that a user asks for outright: following a moved folder, and forgetting things."""

import os
from collections.abc import Iterable

from msgspec.structs import replace

from engine.errors import LookalikeError
from engine.status import is_online
from indexer.building import publishing
from indexer.building.committing import Committer
from indexer.files.roots import listed, missing_message, resolve, scopes_of
from indexer.files.scan import Scope
from store.edit import Edit
from store.records import Root, beneath
from store.view import AnyPath, View
from store.writer import Writer

_SAMPLE = 50


def relocate(old: AnyPath, new: AnyPath, index: str | os.PathLike[str] | None = None) -> int:
    """Follow the indexed folders at or under `old` to `new`, without reading a picture.

    Returns how many images moved. Refuses a `new` that holds none of them.

    Examples
    --------
    >>> indexer.relocate("/media/old", "/media/new")
    1000
    """
    target = resolve(new)
    if not os.path.isdir(target):
        raise LookalikeError(missing_message([os.fsdecode(target)]))
    with Writer.open(index, may_create=False) as writer, writer.edit() as edit:
        source = _as_indexed(edit, old)
        moved = [
            replace(root, path=resolve(os.path.join(target, inner)))
            for root in edit.roots()
            if (inner := beneath(source, root.path)) is not None
        ]
        if not moved:
            raise _unknown(source)
        staying = {root.path for root in edit.roots() if beneath(source, root.path) is None}
        for root in moved:
            if root.path in staying:
                raise LookalikeError(
                    f"{os.fsdecode(root.path)} is indexed already: forget it, or the old folder"
                )
            _check_holds_its_images(edit, root)
            edit.update_root(root)
        return sum(len(edit.within(root.id)) for root in moved)


def forget(
    folders: AnyPath | Iterable[AnyPath] = (),
    index: str | os.PathLike[str] | None = None,
    *,
    methods: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
) -> int:
    """Drop things from an index, and return how many images were removed.

    No photo is touched, and no picture that was put under a key is removed.

    Parameters
    ----------
    folders
        Indexed folders, or drives that were mounted in one.
    index
        The index folder.
    methods
        The names of methods whose signatures are to go.
    exclude
        Remembered exclusions to lift, as `status` shows them.

    Examples
    --------
    >>> indexer.forget("/media/old")
    1000
    """
    with Writer.open(index, may_create=False) as writer:
        with writer.publishing(), writer.edit() as edit:
            scopes = scopes_of(edit, [_forgettable(edit, folder) for folder in listed(folders)])
            for name in listed(methods):
                if name not in edit.methods():
                    raise LookalikeError(
                        f"the index has no method {name!r}: see `lookalike status`"
                    )
                edit.drop_method(name)
            for pattern in listed(exclude):
                _drop_exclusion(edit, pattern)
        removed = sum(_forget_scope(Committer(writer), scope) for scope in scopes)
        publishing.refresh(writer)
        return removed


def _forget_scope(committer: Committer, scope: Scope) -> int:
    top = scope.top
    with committer.writer.catalog.read() as view:
        root = view.root(scope.root.id)  # the scope's copy predates what has been forgotten since
        ids = view.within(root.id, top)
    for id in ids:
        committer.add(Edit.remove, int(id))
        committer.commit_if_due()
    if top:
        mounts = tuple(mount for mount in root.mounts if beneath(top, mount) is None)
        unscanned = {at: why for at, why in root.unscanned.items() if beneath(top, at) is None}
        committer.add(Edit.update_root, replace(root, mounts=mounts, unscanned=unscanned))
    else:
        committer.add(Edit.drop_root, root)
    committer.commit()
    return len(ids)


def _forgettable(view: View, folder: AnyPath) -> bytes:
    path = _as_indexed(view, folder)
    place = view.locate(path)
    if not place or (place[1] and not len(view.within(place[0].id, place[1]))):
        raise _unknown(path)
    if place[1] and is_online(path):
        raise LookalikeError(
            f"{os.fsdecode(path)} lies in {os.fsdecode(place[0].path)}, so the next build would "
            "index it again: build with --exclude to leave it out"
        )
    return path


def _drop_exclusion(edit: Edit, text: str) -> None:
    pattern = os.fsencode(text).rstrip(b"/")
    roots = [root for root in edit.roots() if pattern in root.exclude]
    if not roots:
        raise LookalikeError(f"{text!r} is not excluded: write it as `lookalike status` shows it")
    for root in roots:
        edit.update_root(replace(root, exclude=tuple(p for p in root.exclude if p != pattern)))


def _check_holds_its_images(view: View, root: Root) -> None:
    """After a wrong guess, the next build would remove every image of the root."""
    ids = view.within(root.id)
    sample = [record for id in ids[:: len(ids) // _SAMPLE + 1] if (record := view.record(id))]
    paths = [os.path.join(root.path, record.relative) for record in sample]
    if paths and not any(map(os.path.isfile, paths)):
        raise LookalikeError(
            f"the indexed pictures are not in {os.fsdecode(root.path)} (there is no "
            f"{os.fsdecode(paths[0])}): name the folder that took the old one's place"
        )


def _as_indexed(view: View, folder: AnyPath) -> bytes:
    """A folder's path as the index has it, even if a link has since taken its place."""
    if not os.fspath(folder):
        raise _unknown(b"")
    written = os.path.abspath(os.fsencode(folder))
    known = any(beneath(written, root.path) is not None for root in view.roots())
    return written if known else resolve(folder)


def _unknown(folder: bytes) -> LookalikeError:
    return LookalikeError(
        f"{os.fsdecode(folder)!r} is not an indexed folder: `lookalike status` lists them"
    )
