"""One way to hash data, so that a digest means the same everywhere."""

import hashlib
from collections.abc import Callable

import msgspec

_ENCODER = msgspec.json.Encoder(order="sorted")


def digest(value: object) -> str:
    """The SHA-256 of a value's compact UTF-8 JSON, with keys sorted."""
    return hashlib.sha256(_ENCODER.encode(value)).hexdigest()


def digests_after(*first: object) -> Callable[[object], bytes]:
    """Return a quick way to get `digest([*first, last])`, as bytes, for many a `last`."""
    start = _ENCODER.encode(first)[:-1] + b","
    return lambda last: hashlib.sha256(start + _ENCODER.encode(last) + b"]").digest()
