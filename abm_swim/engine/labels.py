"""Text labels that are stored as numbers, so that compiled code can compare them."""

import hashlib

_labels: dict[float, str] = {}


def encode_label(label: str) -> float:
    """Return the number that stands for `label`, which is the same in every process."""
    code = float(int.from_bytes(hashlib.sha256(label.encode()).digest()[:6]))
    _labels[code] = label
    return code


def decode_label(code: float) -> str:
    """Return the label that `code` stands for. Compiled, it supports only `==` and `!=`."""
    return _labels[code]
