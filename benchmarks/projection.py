"""Fits the projection from a keypoint's descriptor to its 64 bits, and writes it into the engine.

It is Fisher's discriminant: the directions in which patches differ most from each other, and least
from themselves when seen again. Every stored code depends on it, so a new one is a new format.
"""

import cv2
import numpy as np
import scipy.linalg

from benchmarks.common import photos
from engine.arrays import Doubles, Floats, Pixels
from engine.imaging import decode
from engine.keypoints import description
from engine.keypoints.points import SOUGHT, features, to_grey

VIEWS = 4  # of each photo


def seen_again(grey: Pixels, random: np.random.Generator) -> tuple[Pixels, Doubles]:
    """A picture turned, tilted, zoomed, relit and noisy, and the affine map that leads there."""
    height, width = grey.shape
    turns = [cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), 1)[:, :2] for _ in range(2)]
    linear = turns[0] @ np.diag([1, random.uniform(0.65, 1)]) @ turns[1] * random.uniform(0.8, 1.7)
    affine = np.column_stack([linear, 160 - linear @ (width / 2, height / 2)])
    view = cv2.warpAffine(grey.astype(np.float32), affine, (320, 320), flags=cv2.INTER_CUBIC)
    view = cv2.GaussianBlur(view, None, random.uniform(0.3, 1)).clip(0, 255)
    light = cv2.resize(random.uniform(0.3, 1, (6, 6)), view.shape, interpolation=cv2.INTER_CUBIC)
    view = 255 * (view / 255) ** random.uniform(0.6, 1.6) * light
    return (view + random.normal(0, 1.5, view.shape)).clip(0, 255).astype(np.uint8), affine


def pairs(grey: Pixels, random: np.random.Generator) -> list[Floats]:
    """(pairs, 2, dimension) for each view: the descriptors of points that were found in both."""
    frames, vectors = features(grey, SOUGHT // 2)
    found = []
    for _ in range(VIEWS):
        view, affine = seen_again(grey, random)
        others, their_vectors = features(view, SOUGHT, second_angles=True)
        linear = affine[:, :2]
        places = (frames[:, :2] @ linear.T + affine[:, 2]) @ (1, 1j)
        scales = frames[:, 2] + np.log(np.linalg.det(linear)) / 2
        angles = frames[:, 3] + np.arctan2(linear[1, 0] - linear[0, 1], linear.trace())
        near = np.abs(places[:, None] - others[:, :2] @ (1, 1j)) < 0.9 * np.exp(scales)[:, None]
        near &= np.abs(scales[:, None] - others[:, 2]) < 0.3
        near &= np.cos(angles[:, None] - others[:, 3]) > np.cos(0.4)
        ours, theirs = np.nonzero(near)
        found.append(np.stack([vectors[ours], their_vectors[theirs]], axis=1))
    return found


def discriminant(matched: Floats) -> Floats:
    """(dimension + 1, 64). Each direction lies in one half, so a mirror keeps or flips its bit."""
    vectors, differences = matched.reshape(-1, matched.shape[2]), matched[:, 0] - matched[:, 1]
    half = description.DIMENSION // 2
    ratios, columns = [], []
    for span, is_even in ((slice(0, half), True), (slice(half, 2 * half), False)):
        centred = vectors[:, span] - is_even * vectors[:, span].mean(axis=0)
        spread = centred.T @ centred / len(centred)
        noise = differences[:, span].T @ differences[:, span] / len(differences)
        values, directions = scipy.linalg.eigh(
            spread, noise + 0.02 * noise.trace() / half * np.eye(half)
        )
        column = np.zeros((description.DIMENSION + 1, half))
        column[span] = directions
        column[-1] = -np.median(vectors[:, span] @ directions, axis=0) if is_even else 0
        ratios.append(values)
        columns.append(column)
    return np.hstack(columns)[:, np.argsort(-np.concatenate(ratios))[:64]].astype(np.float16)


def main() -> None:
    random = np.random.default_rng(0)
    greys = [to_grey(decode(path).pixels) for path in photos("bsds")]
    matched = np.concatenate([found for grey in greys for found in pairs(grey, random)])
    np.save(description.PROJECTION_FILE, discriminant(matched))
    print(f"fitted to {len(matched):,} pairs")


if __name__ == "__main__":
    main()
