"""LMDB keys. Numbers are big-endian, so that keys sort as they do; paths are hashed to fit."""

import hashlib

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

FORMAT = b"header"  # every version looks here, so its value has no checksum
Ids = NDArray[np.int64]

HEADER = b"state"
CHUNK_VERSIONS = b"attributes"
MAX_ID = 2**32 - 1
FOLDER_PREFIX = 400  # LMDB allows 511 bytes in a key


def number(value: int) -> bytes:
    return int(value).to_bytes(4)


def of_ids(ids: ArrayLike) -> list[bytes]:
    """The keys of many ids, less any that no image could have."""
    ids = np.asarray(ids, np.int64)
    return ids[(ids > 0) & (ids <= MAX_ID)].astype(">u4").view("V4").tolist()


def to_ids(joined: bytes) -> NDArray[np.int64]:
    return np.frombuffer(joined, ">u4").astype(np.int64)


def subtree(root: int, relative: bytes) -> bytes:
    """The start of the key of a folder, and of every folder under it."""
    return number(root) + (relative + b"/" if relative else b"")[:FOLDER_PREFIX]


def folder(root: int, relative: bytes) -> bytes:
    return subtree(root, relative) + b"\0" + xxhash.xxh3_64_digest(relative)


def name(parent: int, text: bytes) -> bytes:
    """A name within a numbered folder or root."""
    return number(parent) + xxhash.xxh3_64_digest(text)


def digest(content_digest: bytes) -> bytes:
    """The start of the keys of the images with some content. Each goes on with its id."""
    return content_digest[:8]


def text(*parts: str) -> bytes:
    """A caller's key, or a field's name and value. No one can find two that collide."""
    encoded = (part.encode(errors="surrogatepass") for part in parts)
    return hashlib.blake2b(b"\xff".join(encoded), digest_size=16).digest()


def place(path: bytes) -> bytes:
    return xxhash.xxh3_64_digest(path)


def mark(one_digest: bytes, other_digest: bytes) -> bytes:
    return b"".join(sorted([one_digest, other_digest]))


def snapshot(slot: int) -> bytes:
    return b"snapshot.%d" % slot


def change(slot: int, sequence: int) -> bytes:
    return bytes([slot]) + int(sequence).to_bytes(8)
