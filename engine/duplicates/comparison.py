"""How two pictures are related, and which of them is the better one to keep.

The pictures are aligned and compared as thumbnails. What a thumbnail cannot tell is then
confirmed on the files: other frames, other exposures, other figures on a form, and which file was
made from which.
"""

import enum
import io
import math
from typing import Any, NamedTuple, Self

import cv2
import msgspec
import numpy as np
from PIL import Image, ImageSequence

from engine.arrays import Doubles, Pixels
from engine.duplicates import fingerprints, lineage
from engine.duplicates.difference import (
    Overlay,
    corners,
    grey,
    ground,
    inverse,
    share_covered,
    share_near,
    to_pixels,
)
from engine.duplicates.metadata import Metadata
from engine.duplicates.subjects import Subject
from engine.errors import UnreadableImageError
from engine.imaging.formats import open_image
from engine.keypoints.geometry import fit
from engine.keypoints.verification import verify
from engine.runtime.threads import one_thread

ALIKE = 0.9  # the cosine from which two fingerprints may be one picture's

_SLACK = 1.5  # pixels of a thumbnail by which an alignment may err
_RIM = 8  # pixels on either side of a picture's edge
_LEAST_PART = 0.05  # of a picture; anything smaller is a logo in it, and not its source
_LEAST_FIT = 5  # the score beyond which keypoints seldom agree by chance
_CLEARLY = 0.7  # one file's detail, as a share of the other's
_EXACT = 0.97  # a correlation that no better alignment would raise
_LEAST_AGREEMENT = 0.5
_MOST_RECOLOURED = 0.08
_MOST_GAIN, _GREY_GAIN = 1.5, 1.05  # of a subject on a plain ground; if only one is grey
_PLAIN, _DOCUMENT = 0.4, 0.85  # shares of a picture that have one shade, and one of two
_COARSE, _FINE, _FULL = 160, 1536, 6144  # pixels of the long side at which pictures are compared


class Kind(enum.IntEnum):
    DIFFERENT = 0
    SIMILAR = 1  # two shots of one scene
    EDITED = 2
    SAME = 3  # but for size and compression
    RESAVED = 4  # the same, and it is plain which is the original


class Verdict(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    kind: Kind
    alike: bool = False  # whether each picture shows most of the other
    confirmed: bool = True  # false while the files might say otherwise
    better: int = 0  # 1 for the first, -1 for the second, 0 for neither
    extras: tuple[str, str] = ("", "")  # what each file has that the other lacks
    closeness: int = 0  # the thumbnails' correlation, in thousandths

    @property
    def is_copy(self) -> bool:
        return self.kind >= Kind.EDITED

    def reversed(self) -> Self:
        return msgspec.structs.replace(self, better=-self.better, extras=self.extras[::-1])


class _Finding(NamedTuple):
    """What the files show. Of the two directions, 1 is the first, -1 the second, and 0 neither."""

    kind: Kind
    source: int = 0  # the file from which the other was made
    hint: int = 0  # the likelier one, where that is not proved
    finer: int = 0  # the one that clearly has more detail


@one_thread()
def compare(first: Subject, second: Subject, *, thorough: bool = True) -> Verdict:
    """Unless `thorough`, only the files of documents and screenshots are decoded."""
    if not (overlay := _align(first, second)):
        return Verdict(Kind.DIFFERENT)
    mapping = overlay.mapping
    shares = share_covered(inverse(mapping)), share_covered(mapping)
    alike = min(shares) > 0.5
    no_copy = Verdict(Kind.SIMILAR if alike else Kind.DIFFERENT, alike)
    # A clock may have been corrected, but then the pixels are the same.
    other_time = first.taken and second.taken and first.taken != second.taken
    if other_time and not np.array_equal(first.thumbnail, second.thumbnail):
        return no_copy
    if min(shares) < _LEAST_PART or _is_camera_move(overlay, first, second):
        return no_copy
    if overlay.agreement < _LEAST_AGREEMENT:
        return no_copy
    if _is_other_subject(overlay):
        return Verdict(Kind.DIFFERENT)

    (kind, source, hint, finer), extras, confirmed = _Finding(Kind.EDITED), ("", ""), False
    one, two = first.metadata, second.metadata
    if one and two:
        if one.is_other_exposure(two):
            return no_copy
        if (one.format == "raw") != (two.format == "raw") or one.frames != two.frames:
            return Verdict(Kind.DIFFERENT, alike)
        extras = one.lacking_in(two), two.lacking_in(one)
        is_plain = ground(overlay.lumas[0])[1] >= _PLAIN
        if thorough or is_plain or other_time or one.frames > 1:
            try:
                kind, source, hint, finer = _confirm(
                    first, second, mapping, is_plain, bool(other_time)
                )
                confirmed = True
            except UnreadableImageError:
                pass
        if kind < Kind.EDITED:
            return Verdict(kind, alike)
    provenance = _order(one.provenance, two.provenance) if one and two else 0
    larger = _order(math.prod(first.size), math.prod(second.size))
    if kind is Kind.SAME and provenance and -provenance not in (larger, finer):
        kind = Kind.RESAVED
    # The strongest evidence comes first.
    evidence = (
        overlay.greys[1] - overlay.greys[0] if kind is Kind.EDITED else 0,
        source,
        provenance,
        _fuller(first, second, mapping, shares),
        two.paletted - one.paletted if one and two else 0,
        hint,
        overlay.cleaner() if kind is Kind.EDITED else 0,
        larger,
        bool(extras[0]) - bool(extras[1]),
        one.lossless - two.lossless if one and two else 0,
    )
    better = next(filter(None, evidence), 0)
    return Verdict(kind, alike, confirmed, better, extras, round(1000 * overlay.correlation))


# Geometry


def _align(first: Subject, second: Subject) -> Overlay | None:
    """The thumbnails on one another. The mapping is exactly a flip if they lie corner on corner."""

    def laid(mapping: Doubles) -> Overlay:
        return Overlay.of(first.thumbnail, second.thumbnail, mapping, _COARSE)

    cosines, whole = fingerprints.cosines(first.fingerprint, second.fingerprint), None
    if cosines.max() >= ALIKE:
        # A symmetrical picture is as like under several flips.
        whole = laid(fingerprints.FLIPS[np.argmax(cosines >= cosines.max() - 1e-3)])
        if whole.correlation >= _EXACT:
            return whole
    guess = first.keypoints and second.keypoints and fit(first.keypoints, second.keypoints)
    greys = grey(first.thumbnail), grey(second.thumbnail)
    if not (guess and guess.score >= _LEAST_FIT and (found := verify(guess, *greys))):
        return whole if whole and whole.agreement >= _LEAST_AGREEMENT else None
    mapping = _mapping(found.homography, first, second)
    fitted = laid(_snapped(mapping, second, _SLACK))
    # The edges of a caption or a cut-out bend a fit, so a simpler mapping may do as well.
    if not (whole or _is_flip(fitted.mapping) or fitted.correlation >= _EXACT):
        is_inner = share_covered(mapping) <= share_covered(back := inverse(mapping))
        straight = _straightened(mapping) if is_inner else inverse(_straightened(back))
        whole = laid(_snapped(straight, second, 3 * _SLACK))
    return whole if whole and whole.correlation >= _EXACT * fitted.correlation else fitted


def _mapping(homography: Doubles, first: Subject, second: Subject) -> Doubles:
    mapping = np.linalg.solve(
        to_pixels(second.thumbnail.shape), homography @ to_pixels(first.thumbnail.shape)
    )
    return mapping / mapping[2, 2]


def _snapped(mapping: Doubles, target: Subject, slack: float) -> Doubles:
    """The flip that is within so many pixels of a mapping, if there is one."""
    outline, size = corners(mapping), target.thumbnail.shape[1::-1]
    near = (
        it for it in fingerprints.FLIPS if np.abs((corners(it) - outline) * size).max() <= slack
    )
    return next(near, mapping)


def _straightened(mapping: Doubles) -> Doubles:
    """The zoom and shift that agree with a mapping in the middle of the first picture."""
    centre = mapping[:2, 2] / mapping[2, 2]
    slopes = (mapping[:2, :2] - np.outer(centre, mapping[2, :2])) / mapping[2, 2]
    kept = (
        np.eye(2)
        if abs(slopes[0, 0] * slopes[1, 1]) > abs(slopes[0, 1] * slopes[1, 0])
        else 1 - np.eye(2)
    )
    return np.vstack([np.column_stack([slopes * kept, centre]), [0, 0, 1]])


def _is_flip(mapping: Doubles) -> bool:
    return bool((mapping == fingerprints.FLIPS).all(axis=(1, 2)).any())


def _is_camera_move(overlay: Overlay, first: Subject, second: Subject) -> bool:
    """Whether the pictures lie as two shots do, and not as an editor leaves them.

    An editor cuts, pads and turns, and keeps angles. A hand tips the camera, or shifts it so that
    two frames of one shape each hold something that the other lacks. And where it zooms, it also
    tilts a little, and the exposure changes.
    """
    if _is_flip(mapping := overlay.mapping):
        return False
    if share_covered(mapping) > share_covered(back := inverse(mapping)):
        mapping, first, second = back, second, first
    inner, outer = (np.array(it.thumbnail.shape[1::-1]) for it in (first, second))
    outline = corners(mapping) * outer
    overhang, centre = (np.abs(outline) - outer / 2).max(), outline.mean(axis=0)
    is_centred = np.abs(centre).max() <= _SLACK
    if sorted(inner) == sorted(outer) and overhang > _SLACK and not is_centred:
        return True
    # The nearest zoom and turn, as one complex factor.
    here = (corners(np.eye(3)) * inner) @ (np.sign(np.linalg.det(mapping[:2, :2])), 1j)
    there = (outline - centre) @ (1, 1j)
    zoom = np.vdot(here, there) / np.vdot(here, here)
    if not (is_centred or overlay.has_one_tone_where_uncovered):
        zoom = zoom.real if abs(zoom.real) > abs(zoom.imag) else 1j * zoom.imag
    slack = 3 * _SLACK if overlay.has_one_tone_where_uncovered else _SLACK
    return bool(np.abs(here * zoom - there).max() > slack)


def _is_other_subject(overlay: Overlay) -> bool:
    """Whether two pictures of one layout are two skies, a product's colours or an app's photos."""
    if overlay.is_smooth:
        return bool(overlay.changes().any()) or not overlay.has_one_tone
    if overlay.recoloured > _MOST_RECOLOURED:
        return True
    if not _is_flip(overlay.mapping):
        return False
    gain, likeness = overlay.subjects()
    most_gain = _MOST_GAIN if overlay.greys[0] == overlay.greys[1] else _GREY_GAIN
    return likeness < _LEAST_AGREEMENT or (gain > most_gain and overlay.agreement > ALIKE)


# The files


def _confirm(
    first: Subject, second: Subject, mapping: Doubles, is_plain: bool, other_time: bool
) -> _Finding:
    one, two, whole = first.metadata, second.metadata, _is_flip(mapping)
    assert one
    assert two
    if one.frames > 1 and not _frames_agree(first, second, mapping):
        return _Finding(Kind.DIFFERENT)
    if not (whole or is_plain):
        return _Finding(Kind.EDITED)
    longest = _FULL if whole else _FINE
    pixels = first.pixels(longest), second.pixels(longest)
    overlay = Overlay.of(*pixels, mapping, longest)
    as_it_was = (
        np.array_equal(mapping, np.eye(3)) and one.frames == 1 and _has_one_shape(first, second)
    )
    if first.size in (second.size, second.size[::-1]) and overlay.is_equal:
        # A lossless file that equals a lossy one was made from it.
        return _Finding(Kind.RESAVED if as_it_was else Kind.EDITED, two.lossless - one.lossless)
    if other_time:
        return _Finding(Kind.SIMILAR)

    changes = overlay.changes()
    if changes.any() and is_plain and _is_other_document(overlay, changes):
        return _Finding(Kind.DIFFERENT)
    if not whole:
        return _Finding(Kind.EDITED)
    versions = (
        _version(pixels[0], pixels[1], inverse(mapping), one),
        _version(pixels[1], pixels[0], mapping, two),
    )
    is_untouched = as_it_was and overlay.has_one_tone
    if is_untouched and first.size == second.size and max(first.size) <= _FULL:
        is_untouched = lineage.is_compression(*versions)
        if not is_untouched and lineage.are_twins(*versions):
            return _Finding(Kind.SIMILAR)
    source = lineage.source(*versions)
    if not is_untouched:
        return _Finding(Kind.EDITED, source)
    if changes.any():
        return _Finding(Kind.EDITED, source, overlay.less_marked(changes))
    if overlay.changes(1).any() or overlay.changes(2).any():
        return _Finding(Kind.EDITED, source)
    if source:
        return _Finding(Kind.RESAVED, source)
    # A camera's larger file is no enlargement, however soft it is.
    by_detail = first.size != second.size and not first.taken
    hint = lineage.more_detailed(*versions) if by_detail else 0
    return _Finding(Kind.SAME, 0, hint, lineage.more_detailed(*versions, _CLEARLY))


def _has_one_shape(first: Subject, second: Subject) -> bool:
    stretch = first.size[0] / second.size[0] * second.size[1] / first.size[1]
    return abs(stretch - 1) * min(*first.size, *second.size) <= _SLACK


def _is_other_document(overlay: Overlay, changes: np.ndarray) -> bool:
    """On a form or a screen, a mark in another place or shape says something else."""
    is_document = min(ground(luma[::2, ::2], 2)[1] for luma in overlay.lumas) >= _DOCUMENT
    return (is_document and overlay.has_one_tone) or overlay.has_other_writing(changes)


def _frames_agree(first: Subject, second: Subject, mapping: Doubles) -> bool:
    files = (open_image(io.BytesIO(subject.content or b"")) for subject in (first, second))
    try:
        for frames in zip(*map(ImageSequence.Iterator, files), strict=True):
            one, two = (np.asarray(frame.convert("RGB")) for frame in frames)
            overlay = Overlay.of(one, two, mapping, _FULL)
            if overlay.changes().any() or not overlay.has_one_tone:
                return False
    except Exception:  # decoders raise errors of every kind
        return False
    return True


def _version(own: Pixels, other: Pixels, onto_own: Doubles, metadata: Metadata) -> lineage.Version:
    """Lay the other picture on this one, and turn both to the way in which this one is stored."""
    x, y = onto_own[:2, :2].sum(axis=1).astype(int)
    both = [own, (other if onto_own[0, 0] else other.swapaxes(0, 1))[::y, ::x]]
    if metadata.turn is not None:
        left, right = Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_270
        back = {left: right, right: left}.get(metadata.turn, metadata.turn)
        both = [np.asarray(Image.fromarray(pixels).transpose(back)) for pixels in both]
    return lineage.Version(both[0], np.ascontiguousarray(both[1]), metadata)


# Which is better


def _fuller(first: Subject, second: Subject, mapping: Doubles, shares: tuple[float, float]) -> int:
    """1 if the first holds more of the scene, -1 if the second does. Padding counts against."""
    if _is_flip(mapping):
        return 0
    scores = []
    for subject, onto, share in (
        (first, inverse(mapping), shares[0]),
        (second, mapping, shares[1]),
    ):
        luma = grey(subject.thumbnail)
        outline = np.rint((corners(onto) + 0.5) * luma.shape[::-1]).astype(np.int32)
        inside = cv2.fillConvexPoly(np.zeros_like(luma), outline, 1)
        # Padding has one shade, which ends where the picture begins.
        beyond = luma[inside < cv2.dilate(inside, None, iterations=_RIM)]
        within = luma[inside > cv2.erode(inside, None, iterations=_RIM)]
        shade, plain = ground(beyond)
        padded = plain - share_near(within, shade) > _PLAIN
        scores.append((1 - share) * (-1 if padded else 1))
    return _order(*scores)


def _order(first: Any, second: Any) -> int:
    return int(first > second) - int(first < second)
