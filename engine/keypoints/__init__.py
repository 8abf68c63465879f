"""Local features, which find the very same picture or thing and prove it.

detection     blobs and saddles in a scale space, spread over the picture
description   a patch's gradients as a vector, and `projection.npy` from it to 64 bits
points        a picture's keypoints, as they are stored
index         the inverted file, and voting for candidates
geometry      the map on which most pairs of points agree
alignment     the same map, corrected on the pixels
    verification  whether the aligned pixels agree: the proof
"""

from engine.keypoints.points import Keypoints, detect

__all__ = ["Keypoints", "detect"]
