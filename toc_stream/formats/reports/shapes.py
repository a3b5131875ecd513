"""Recognizes tests and diagnostics in a tree of dicts and lists, by their structure and key names."""

from __future__ import annotations

import re
from collections import deque
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from toc_stream.formats.reports import vocabulary
from toc_stream.formats.reports.results import FAILING_OUTCOMES, ReportResults

Node = dict[str, Any]
Fields = dict[str, list[str]]  # The scalar values below a node, by normalized key, shallowest first.

TEXT_KEY = "#"  # The text of an XML element.
PARTIAL_KEY = "##"  # Marks a node whose earlier children have been visited and removed.
MAX_FIELD_DEPTH = 5
MAX_FAILURE_TEXTS = 8  # For one key of one test.
MAX_OTHER_NODES_RATIO = 3  # Unrecognized nodes per result, above which the input is not a report.
MAX_HEADER_NODES = 30
MAX_TEST_SHAPES, MAX_SHAPE_KEYS = 32, 20
UNKNOWN_STATUS_WEIGHT = 30  # Many unknown statuses mean other records, such as support cases.

_RULE = re.compile(r"\S{1,200}")
_PATH = re.compile(r"[^\n]{1,400}\.[A-Za-z]\w{0,9}|[^\s]{0,400}/\w+")


@lru_cache(maxsize=1_024)
def normalize_key(key: str) -> str:
    return "".join(filter(str.isalnum, key[-64:])).lower()


def normalize_keys(value: Node) -> Node:
    return dict(zip(map(normalize_key, value), value.values(), strict=True))


class ReportVisitor:
    """Adds each test and diagnostic of the visited trees to `results`."""

    def __init__(self, results: ReportResults) -> None:
        self.results = results
        self.result_count = 0  # Tests, and diagnostics with a location.
        self.other_node_count = 0  # Nodes that are neither a result nor a file's list of results.
        self.declares_failures = False  # The report's own totals include a failure.
        self._outcome_by_shape: dict[object, str] = {}  # For tests that did not fail. See _get_test_shape.

    def is_report(self, is_complete: bool) -> bool:
        if is_complete and self.declares_failures and not self.results.line_count:
            return False  # The failures have an unknown shape, and the digest would hide them.
        return self.result_count > 0 and self.count_excess_nodes() <= MAX_HEADER_NODES

    def count_excess_nodes(self) -> int:
        """Return the number of unrecognized nodes beyond those that the results allow."""
        return self.other_node_count - MAX_OTHER_NODES_RATIO * self.result_count

    def visit_value(self, value: object, key: str, file: str) -> None:
        """`value` is the child `key` of its parent. `file` is the path that the nearest ancestor names."""
        kind = normalize_key(key)
        if kind in vocabulary.IGNORED_KEYS:
            return
        if isinstance(value, list):
            for member in value:
                if isinstance(member, str) and kind in vocabulary.ERROR_KEYS:
                    self._add_failure("other error", file, "", {"message": [member]})
                elif self._outcome_by_shape and (
                    outcome := self._outcome_by_shape.get(_get_test_shape(member, kind))
                ):
                    self.result_count += 1
                    self.results.test_counts[outcome] += 1
                else:
                    self.visit_value(member, key, file)
        elif isinstance(value, dict):
            node = normalize_keys(value)
            own_file = find_file(node, key)
            for name in vocabulary.FAILED_COUNT.intersection(node):
                self.declares_failures |= type(node[name]) is str and node[name].lstrip("0").isdecimal()
            if kind in vocabulary.TEST_KEYS or kind in vocabulary.SUITE_KEYS:
                self._visit_test(value, node, kind, own_file or file)
            elif not self._try_add_diagnostic(value, kind, file):
                is_file = own_file and (kind == "file" or list in map(type, value.values()))
                self.other_node_count += not (is_file or "nodeid" in node)  # pytest lists what it collected.
                self._visit_other_node(value, kind, own_file or file)

    def _visit_children(self, value: Node, file: str) -> bool:
        """Return whether the children have a result or an error."""
        previous_count = self.result_count + self.results.line_count
        for key, child in value.items():
            if isinstance(child, dict | list):
                self.visit_value(child, key, file)
        return self.result_count + self.results.line_count > previous_count

    def _visit_other_node(self, value: Node, kind: str, file: str) -> None:
        is_error = kind in vocabulary.ERROR_KEYS and "error" not in value
        if is_error and _select_failure_texts(fields := _collect_fields(value)):
            self._add_failure("other error", file, "", fields)
        else:
            self._visit_children(value, file)

    def _visit_test(self, value: Node, node: Node, kind: str, file: str) -> None:
        """Visit a test or a suite. A failed suite is an error only if it has no test, as on a bad import."""
        may_have_tests = kind in vocabulary.SUITE_KEYS or PARTIAL_KEY in value or _has_test_key(value)
        if may_have_tests and (self._visit_children(value, file) or PARTIAL_KEY in value):
            return
        is_empty = any(node[key] == [] for key in vocabulary.TEST_KEYS.intersection(node) - {"failures"})
        is_suite = "classname" not in node and (is_empty or kind in vocabulary.SUITE_KEYS)
        name = next((node[key] for key in vocabulary.NAME if node.get(key) and type(node[key]) is str), "")
        outcome = _find_outcome(value, node, kind)
        if is_suite:
            if outcome in FAILING_OUTCOMES and _select_failure_texts(fields := _collect_fields(value)):
                self._add_failure("other error", name, "", fields)
        elif not (name and outcome):
            self.other_node_count += UNKNOWN_STATUS_WEIGHT if name and "status" in node else not file
        else:
            self.result_count += 1
            if outcome not in FAILING_OUTCOMES:
                is_fixture = node.get("isconfig") == "true"
                self.results.test_counts[outcome] += not is_fixture
                if (
                    not is_fixture
                    and len(self._outcome_by_shape) < MAX_TEST_SHAPES
                    and (shape := _get_test_shape(value, kind))
                ):
                    self._outcome_by_shape[shape] = outcome
                return
            scope = node.get("classname")
            name = f"{scope} {name}" if isinstance(scope, str) and scope not in name else name
            line = None if "nodeid" in node else next(filter(None, map(node.get, vocabulary.LINE)), None)
            self._add_failure(
                outcome, name, f"{file}:{line}" if file and line else file, _collect_fields(value)
            )

    def _add_failure(self, outcome: str, name: str, location: str, fields: Fields) -> None:
        texts = _select_failure_texts(fields)
        if not texts:  # The keys are unknown, so any of the values may be the cause.
            texts = [f"{key}: {values[0]}" for key, values in fields.items() if values[0] not in name]
        for key in vocabulary.VALUES:
            texts += [f"{key}: {text}" for text in fields.get(key, [])[:1] if text not in "\n".join(texts)]
        output = [text for key in vocabulary.OUTPUT for text in fields.get(key, [])[:MAX_FAILURE_TEXTS]]
        self.results.add_failure(outcome, name, location, "\n".join(texts), "\n".join(dict.fromkeys(output)))

    def _try_add_diagnostic(self, value: Node, kind: str, file: str) -> bool:
        """A diagnostic has a message, and two of these: a location, a rule and a severity."""
        fields = _collect_fields(value, vocabulary.DETAIL_KEYS)
        message = _get_field(fields, vocabulary.MESSAGE)
        if not message or _get_field(fields, vocabulary.TIMESTAMP):
            return False
        severity = _find_severity(fields, kind)
        has_severity = bool(severity) or "severity" in fields or "priority" in fields
        rule_keys = vocabulary.RULE + vocabulary.AMBIGUOUS_RULE * has_severity
        rules = [fields[key][0] for key in rule_keys if key in fields]
        rule = next((rule for rule in rules if _RULE.fullmatch(rule) and rule.lower() != severity), "")
        file, line = _get_field(fields, vocabulary.FILE) or file, _get_field(fields, vocabulary.LINE)
        is_located = bool(file) and line.isdecimal()
        if is_located + bool(rule) + has_severity < 2 and "ruleid" not in fields:
            return False
        if is_located and "character" in fields:  # A position of the Language Server Protocol counts from 0.
            line = str(int(line[:18]) + 1)
        if file.startswith("file://"):
            file = unquote(file.removeprefix("file://"))
        self.result_count += is_located
        self.other_node_count += not is_located
        severity = "suppressed" if value.get("suppressions") else severity
        self.results.add_diagnostic(file, line if is_located else "", severity, rule, message)
        return True


def find_file(node: Node, key: str) -> str:
    """Return the path in a field of the normalized `node`, or its `key` if that is a path, or else ""."""
    name = node.get("name")
    is_file = key == "file" or (type(name) is str and "/" in name)
    for path in filter(None, [*map(node.get, vocabulary.FILE), node.get("source"), key, is_file and name]):
        if type(path) is str and _PATH.fullmatch(path):
            return path
    return ""


def _get_test_shape(value: object, kind: str) -> object:
    """Return all that decides the outcome of a test whose fields are non-empty strings, or else None."""
    if type(value) is not dict or len(keys := tuple(value)) > MAX_SHAPE_KEYS:
        return None
    is_flat = set(map(type, value.values())) == {str} and "" not in value.values()
    return (kind, keys, *map(value.get, _select_outcome_keys(keys))) if is_flat else None


@lru_cache(maxsize=MAX_TEST_SHAPES)
def _select_outcome_keys(keys: tuple[str, ...]) -> list[str]:
    return [
        key
        for key in keys
        if normalize_key(key) in {*vocabulary.STATUS, *vocabulary.FAILED_COUNT, "isconfig"}
    ]


def _has_test_key(value: Node, max_depth: int = 2) -> bool:
    """Whether `value` has a list of tests or suites, perhaps inside a wrapper such as `<class>`."""
    for key, child in value.items():
        if isinstance(child, list) and child:
            kind = normalize_key(key)
            if kind in vocabulary.TEST_KEYS or kind in vocabulary.SUITE_KEYS:
                return True
            if max_depth and any(
                isinstance(node, dict) and _has_test_key(node, max_depth - 1) for node in child
            ):
                return True
    return False


def _find_outcome(value: Node, node: Node, kind: str) -> str:
    """Return a value of OUTCOMES, or an empty string if the test `value` states none."""
    words = [node[key] for key in vocabulary.STATUS if isinstance(node.get(key), str)]
    children = [key for key, child in node.items() if child and isinstance(child, (dict, list))]
    words += [key for key in children if key in ("failure", "failures", "error", "skipped")] + [kind]
    if outcome := _get_outcome(words):
        return outcome
    if children:
        fields = _collect_fields(value)
        outcome = _get_outcome([fields[key][0] for key in vocabulary.NESTED_STATUS if key in fields])
    is_junit_case = "classname" in node or (kind == "testcase" and "time" in node)
    return outcome or "passed" * is_junit_case  # JUnit marks only the other outcomes.


def _find_severity(fields: Fields, kind: str) -> str:
    words = [fields[key][0].lower() for key in vocabulary.SEVERITY if key in fields] + [
        kind.removesuffix("s")
    ]
    if "ruleid" in fields:
        words.append(vocabulary.NUMERIC_SEVERITIES.get(_get_field(fields, ["severity"]), ""))
    return next((word for word in words if word in vocabulary.SEVERITIES), "")


def _get_outcome(words: list[str]) -> str:
    return next(filter(None, [vocabulary.OUTCOMES.get(normalize_key(word)) for word in words]), "")


def _get_field(fields: Fields, keys: list[str]) -> str:
    return next((fields[key][0] for key in keys if key in fields), "")


def _collect_fields(root: Node, list_keys: frozenset[str] | None = None) -> Fields:
    """Search `root` breadth first. If `list_keys` is given, other lists are not searched."""
    fields: Fields = {}
    queue = deque([(root, "", 0)])
    while queue:
        node, parent_key, depth = queue.popleft()
        for name, value in node.items():
            key = (parent_key or "text") if name == TEXT_KEY else normalize_key(name)
            if isinstance(value, list) and not (list_keys is None or key in list_keys):
                continue
            members = value if isinstance(value, list) else [value]
            if depth < MAX_FIELD_DEPTH and key not in vocabulary.IGNORED_KEYS:
                queue += [(member, key, depth + 1) for member in members if isinstance(member, dict)]
            text = "\n".join([str(member) for member in members if isinstance(member, str | int | float)])
            if text.strip():
                fields.setdefault(key, []).append(text)
                if list_keys and parent_key:
                    fields.setdefault(parent_key + key, []).append(text)
    return fields


def _select_failure_texts(fields: Fields) -> list[str]:
    """Return the messages and then the traces, without what another one repeats."""
    texts = [text for key in vocabulary.FAILURE_TEXT for text in fields.get(key, [])[:MAX_FAILURE_TEXTS]]
    texts = [text for text in texts if not _get_outcome([text])]
    flat_texts = {" ".join(text.replace("\nE ", "\n").split()): text for text in texts}  # pytest adds the E.
    lines_by_headline: dict[str, list[str]] = {}
    for flat, text in flat_texts.items():
        if sum(flat in other for other in flat_texts) == 1:
            lines = lines_by_headline.setdefault(text.strip().partition("\n")[0], [])
            known_lines = set(lines)
            lines += [line for line in text.splitlines() if line not in known_lines]
    return ["\n".join(lines) for lines in lines_by_headline.values()]
