"""Finds and opens the --input files. This module detects compression and archives by magic number."""

from __future__ import annotations

NOT_REGULAR_FILE = "not a regular file"  # The `error_message` of a pipe, a device or a link in a tar.


class InputError(Exception):
    """The inputs cannot be read. The message gives the reason in one line."""


def create_input_error(name: str, reason: str = "No such file or directory") -> InputError:
    return InputError(f"cannot read {name}: {reason}")


MAGIC_BYTES = 512
ZSTD_SKIPPABLE_FRAMES = tuple([bytes([0x50 + variant, 0x2A, 0x4D, 0x18]) for variant in range(16)])
MAGIC_NUMBERS = (
    ("gzip", 0, b"\x1f\x8b\x08"),
    ("zstd", 0, (b"\x28\xb5\x2f\xfd", *ZSTD_SKIPPABLE_FRAMES)),
    ("xz", 0, b"\xfd7zXZ\0"),
    ("bz2", 4, (b"1AY&SY", b"\x17\x72\x45\x38\x50\x90")),
    ("zip", 0, (b"PK\x03\x04", b"PK\x05\x06")),
    ("tar", 257, (b"ustar\0", b"ustar  \0")),
)


def detect_compression_format(head: bytes) -> str | None:
    """Return the compression or archive format of `head`, or None. File extensions are unreliable."""
    for name, offset, magic in MAGIC_NUMBERS:
        if head.startswith(magic, offset) and (name != "bz2" or head.startswith(b"BZh")):
            return name
    return None
