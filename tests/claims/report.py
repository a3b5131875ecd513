"""The result of a check: the false claims, and how closely each claim could be verified."""

from collections import Counter

EXACT, BOUNDED, UNVERIFIED, FALSE = "exact", "bounded", "unverified", "false"


class Report:
    def __init__(self):
        self.counts = Counter()  # By (kind of claim, precision).
        self.violations = []  # (kind of claim, description)

    def add_result(self, kind, precision):
        self.counts[kind, precision] += 1

    def add_violation(self, kind, row, reason):
        self.add_result(kind, FALSE)
        self.violations.append((kind, f"{reason}: {row.source.strip()[:200]}"))

    def check_claim(self, kind, row, is_exact, is_possible, reason):
        """`is_exact`: the input gives the stated value. `is_possible`: the value is within proven bounds."""
        if is_exact or is_possible:
            self.add_result(kind, EXACT if is_exact else BOUNDED)
        else:
            self.add_violation(kind, row, reason)
