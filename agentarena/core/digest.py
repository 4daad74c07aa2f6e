"""One way to hash data, so that a digest means the same everywhere."""

import hashlib

import msgspec

_ENCODER = msgspec.json.Encoder(order="sorted")


def digest(value: object) -> str:
    """The SHA-256 of a value's compact UTF-8 JSON, with keys sorted."""
    return hashlib.sha256(_ENCODER.encode(value)).hexdigest()
