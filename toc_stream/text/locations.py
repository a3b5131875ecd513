"""Parses or removes the source locations in a diagnostic."""

from __future__ import annotations


def parse_located_message(line: bytes) -> bytes:
    """Return `text` from `file:line:column: text`, or b"" for any other line, such as `10:00:07: text`."""
    location, _, message = line.partition(b": ")
    name, *numbers = location.rsplit(b":", 2)
    is_file = b" " not in name and not name[:1].isdigit()
    is_located = is_file and len(numbers) == 2 and numbers[0].isdigit() and numbers[1].isdigit()
    return message if is_located and message[:1].strip() else b""


def remove_locations(text: bytes) -> bytes:
    """Remove each path or `file:line`, with the numbers that directly follow it: `b.c:3:1`, `a/b.c @ 3`."""
    parts = text.replace(b":", b": ").split()
    kept, is_location = [], False
    for part, next_part in zip(parts, [*parts[1:], b""], strict=False):
        is_file = b"/" in part or (b"." in part and part.endswith(b":") and next_part[:1].isdigit())
        is_location = is_file or (is_location and (part.rstrip(b":").isdigit() or part in (b"@", b"line")))
        if not is_location:
            kept.append(part)
    return b" ".join(kept)
