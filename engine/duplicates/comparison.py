"""How two pictures are related, and which of them is the better one to keep.

The pictures are aligned and compared as thumbnails. What a thumbnail cannot tell is then
confirmed on the files: other frames, other exposures, other figures on a form, and which file was
made from which.
"""

import enum
import io
import itertools
import math
from typing import Any, Self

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
    is_grey,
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

ALIKE = 0.9  # the cosine from which two fingerprints may be one picture's

_SLACK = 1.5  # pixels of a thumbnail by which an alignment may err
_RIM = 8  # pixels on either side of a picture's edge
_LEAST_PART = 0.05  # of a picture; anything smaller is a logo in it, and not its source
_LEAST_AGREEMENT = 0.5
_MOST_RECOLOURED = 0.05
_MOST_GAIN = 1.5  # of a subject against its plain ground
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

    @property
    def is_copy(self) -> bool:
        return self.kind >= Kind.EDITED

    def reversed(self) -> Self:
        return msgspec.structs.replace(self, better=-self.better, extras=self.extras[::-1])


def compare(first: Subject, second: Subject, *, thorough: bool = True) -> Verdict:
    """Unless `thorough`, only the files of documents and screenshots are decoded."""
    mapping = _align(first, second)
    if mapping is None:
        return Verdict(Kind.DIFFERENT)
    shares = share_covered(np.linalg.inv(mapping)), share_covered(mapping)
    alike = min(shares) > 0.5
    no_copy = Verdict(Kind.SIMILAR if alike else Kind.DIFFERENT, alike)
    # A clock may have been corrected, but then the pixels are the same.
    other_time = first.taken and second.taken and first.taken != second.taken
    if other_time and not np.array_equal(first.thumbnail, second.thumbnail):
        return no_copy
    if min(shares) < _LEAST_PART or _is_camera_move(mapping, first, second):
        return no_copy

    overlay = Overlay.of(first.thumbnail, second.thumbnail, mapping, _COARSE)
    greys = is_grey(first.thumbnail), is_grey(second.thumbnail)
    if overlay.agreement < _LEAST_AGREEMENT:
        return no_copy
    if overlay.is_smooth and (overlay.changes().any() or not overlay.has_one_tone):
        return Verdict(Kind.DIFFERENT, alike)  # any two skies would pass for edits of each other
    most_gain = _MOST_GAIN if greys[0] == greys[1] else 1 + _MOST_RECOLOURED
    if overlay.recoloured > _MOST_RECOLOURED or overlay.subject_gain(_PLAIN) > most_gain:
        return Verdict(Kind.DIFFERENT, alike)  # one product in two colours

    kind, source, extras, confirmed = Kind.EDITED, 0, ("", ""), False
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
                kind, source = _confirm(first, second, mapping, is_plain, bool(other_time))
                confirmed = True
            except UnreadableImageError:
                pass
        if kind < Kind.EDITED:
            return Verdict(kind, alike)
    provenance = _order(one.provenance, two.provenance) if one and two else 0
    larger = _order(math.prod(first.size), math.prod(second.size))
    hint = 0
    if kind is Kind.SAME:  # the files could not tell which came first
        hint, source = source if larger and not first.taken else 0, 0
        kind = Kind.RESAVED if provenance and provenance != -larger else kind
    # The strongest evidence comes first.
    evidence = (
        greys[1] - greys[0],
        source,
        provenance,
        _fuller(first, second, mapping, shares),
        two.paletted - one.paletted if one and two else 0,
        overlay.cleaner() if kind is Kind.EDITED else 0,
        hint,
        larger,
        bool(extras[0]) - bool(extras[1]),
        one.lossless - two.lossless if one and two else 0,
    )
    return Verdict(kind, alike, confirmed, next(filter(None, evidence), 0), extras)


# Geometry


def _align(first: Subject, second: Subject) -> Doubles | None:
    """The mapping between the pictures. It is exactly a flip if they lie corner on corner."""
    cosines = fingerprints.cosines(first.fingerprint, second.fingerprint)
    # A symmetrical picture is as like under several flips.
    flip = fingerprints.FLIPS[np.argmax(cosines >= cosines.max() - 1e-3)]
    fallback = flip if cosines.max() >= ALIKE else None
    if not (
        first.keypoints and second.keypoints and (guess := fit(first.keypoints, second.keypoints))
    ):
        return fallback
    if fallback is not None and _is_near(_mapping(guess.homography, first, second), flip, second):
        return flip
    if not (found := verify(guess, grey(first.thumbnail), grey(second.thumbnail))):
        return fallback
    mapping = _mapping(found.homography, first, second)
    return next((it for it in fingerprints.FLIPS if _is_near(mapping, it, second)), mapping)


def _mapping(homography: Doubles, first: Subject, second: Subject) -> Doubles:
    mapping = np.linalg.solve(
        to_pixels(second.thumbnail.shape), homography @ to_pixels(first.thumbnail.shape)
    )
    return mapping / mapping[2, 2]


def _is_near(mapping: Doubles, other: Doubles, target: Subject) -> bool:
    gaps = (corners(mapping) - corners(other)) * target.thumbnail.shape[1::-1]
    return bool(np.abs(gaps).max() <= _SLACK)


def _is_flip(mapping: Doubles) -> bool:
    return bool((mapping == fingerprints.FLIPS).all(axis=(1, 2)).any())


def _is_camera_move(mapping: Doubles, first: Subject, second: Subject) -> bool:
    """Whether the mapping is one that a hand makes, and an editor does not.

    An editor cuts, pads, turns about the centre and keeps angles. A hand tips the camera, or
    shifts it so that two frames of one shape each hold something that the other lacks.
    """
    if _is_flip(mapping):
        return False
    if share_covered(mapping) > share_covered(inverse := np.linalg.inv(mapping)):
        mapping, first, second = inverse, second, first
    outer = np.array(second.thumbnail.shape[1::-1])
    outline = corners(mapping) * outer
    left, right = outline[3] - outline[0], outline[2] - outline[1]
    across = outline[1] - outline[0]
    crooked = max(np.hypot(*(left - right)), abs(across @ left) / np.hypot(*across))
    overhang = (np.abs(outline) - outer / 2).max()
    off_centre = np.abs(outline.mean(axis=0)).max()
    one_frame = sorted(first.thumbnail.shape) == sorted(second.thumbnail.shape)
    return bool(crooked > 3 * _SLACK or (one_frame and min(overhang, off_centre) > _SLACK))


# The files


def _confirm(
    first: Subject, second: Subject, mapping: Doubles, is_plain: bool, other_time: bool
) -> tuple[Kind, int]:
    """The kind of the pair, and which file is the source of the other: 1, -1, or 0 if unclear."""
    assert first.metadata
    assert second.metadata
    if first.metadata.frames > 1 and not _frames_agree(first, second, mapping):
        return Kind.DIFFERENT, 0
    whole = _is_flip(mapping)
    if not (whole or is_plain):
        return Kind.EDITED, 0
    longest = _FULL if whole else _FINE
    pixels = first.pixels(longest), second.pixels(longest)
    overlay = Overlay.of(*pixels, mapping, longest)
    upright = np.array_equal(mapping, np.eye(3))
    unedited = Kind.SAME if upright and first.metadata.frames == 1 else Kind.EDITED
    if pixels[0].shape == pixels[1].shape and overlay.is_equal:
        # A lossless file that equals a lossy one was made from it.
        source = second.metadata.lossless - first.metadata.lossless
        return Kind.RESAVED if unedited is Kind.SAME else unedited, source
    if other_time:
        return Kind.SIMILAR, 0

    changes = overlay.changes()
    if changes.any() and is_plain and _is_other_document(overlay, changes):
        return Kind.DIFFERENT, 0
    if not whole:
        return Kind.EDITED, 0
    versions = (
        _version(pixels[0], pixels[1], np.linalg.inv(mapping), first.metadata),
        _version(pixels[1], pixels[0], mapping, second.metadata),
    )
    source = 0 if changes.any() else lineage.source(*versions)
    if not (upright and overlay.has_one_tone):
        return Kind.EDITED, source
    if (
        first.size == second.size
        and max(first.size) <= _FULL
        and not lineage.is_compression(*versions)
    ):
        return Kind.SIMILAR if lineage.are_twins(*versions) else Kind.EDITED, source
    if changes.any() or overlay.changes(1).any() or overlay.changes(2).any():
        return Kind.EDITED, source
    stretch = first.size[0] / second.size[0] * second.size[1] / first.size[1]
    stretched = abs(stretch - 1) * min(*first.size, *second.size) > 2
    if stretched or unedited is Kind.EDITED:
        return Kind.EDITED, source
    return (Kind.RESAVED, source) if source else (Kind.SAME, lineage.more_detailed(*versions))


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
        quarters = Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_270
        back = dict(itertools.permutations(quarters)).get(metadata.turn, metadata.turn)
        both = [np.asarray(Image.fromarray(pixels).transpose(back)) for pixels in both]
    return lineage.Version(both[0], np.ascontiguousarray(both[1]), metadata)


# Which is better


def _fuller(first: Subject, second: Subject, mapping: Doubles, shares: tuple[float, float]) -> int:
    """1 if the first holds more of the scene, -1 if the second does. Padding counts against."""
    if _is_flip(mapping):
        return 0
    scores = []
    for subject, onto, share in (
        (first, np.linalg.inv(mapping), shares[0]),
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
