"""Detects and parses input formats. Every run loads this module, so it imports nothing."""


class ParserRegistration:
    """Registers a parser lazily: `target` is imported when a line contains one of the `triggers`."""

    def __init__(self, target: str, *triggers: str) -> None:
        self.target = target  # "package.module:Class"
        self.triggers = triggers  # Lowercase, and at least four bytes each.
