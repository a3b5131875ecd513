"""The pipeline stage that routes lines to format parsers, and forwards the lines that none consumes."""

from __future__ import annotations

from toc_stream.classify.phrases import PhraseMatcher
from toc_stream.model.events import Batch, Line
from toc_stream.model.findings import FindingTable
from toc_stream.model.signature import BLANK, SignatureCache
from toc_stream.operators.base import UnbufferedStage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from toc_stream.formats import ParserRegistration
    from toc_stream.formats.parser import Parser
    from toc_stream.model.comparison import PreviousFailures
    from toc_stream.model.digest_item import DigestItem
    from toc_stream.model.run_totals import RunTotals
    from toc_stream.operators.normalization import Normalizer
    from toc_stream.operators.observers import KeywordCounter
    from toc_stream.operators.stage import Stage
    from toc_stream.options import Options

BIT = 1  # A Python int in the compiled build too, so that a mask can hold any number of parsers.


class TriggerMatcher:
    """Finds the parser whose section a line starts. Imports a parser when one of its triggers occurs."""

    def __init__(self, registrations: tuple[ParserRegistration, ...], first_bytes: bytes = b"") -> None:
        self.first_bytes = first_bytes  # If not empty, only lines that start with one of these are searched.
        self.registrations = registrations
        masks: dict[str, int] = {}  # One bit per registration.
        for index, registration in enumerate(registrations):
            for trigger in registration.triggers:
                masks[trigger] = masks.get(trigger, 0) | BIT << index
        self.matcher = PhraseMatcher(masks)
        self.classes: dict[int, type[Parser]] = {}

    def load_parser_class(self, index: int) -> type[Parser]:
        if index not in self.classes:
            module, name = self.registrations[index].target.split(":")
            self.classes[index] = getattr(__import__(module, fromlist=[name]), name)
        return self.classes[index]

    def has_allowed_first_byte(self, line: Line) -> bool:
        start = line.body_offset + line.signature.indent
        return not self.first_bytes or (start < len(line.data) and line.data[start] in self.first_bytes)

    def match_parser(self, line: Line, active: type) -> int:
        """Return 1 + the index of the first registration whose parser accepts `line`, or 0 if none does.

        Return -1 if the only remaining match is the `active` class, which cannot be started again.
        """
        hits = self.matcher.search(line.data, line.body_offset)
        if not hits:
            return 0
        matched_mask = 0
        for _, masks in hits:
            matched_mask |= masks
        while matched_mask:
            lowest_bit = matched_mask & -matched_mask
            index = lowest_bit.bit_length() - 1
            parser_class = self.load_parser_class(index)
            if parser_class is active and matched_mask == lowest_bit:
                return -1
            if parser_class.is_start_line(line.body):
                return index + 1
            matched_mask ^= lowest_bit
        return 0


class ParserDispatcher(UnbufferedStage):
    """At most one parser is active at a time. Buffers no lines.

    With `normalizer`, it accepts unclassified lines, and classifies all but those that the active parser
    consumes without classification. `keywords` then counts the lines, until one stays unclassified.
    """

    def __init__(
        self,
        options: Options,
        detected: Parser | None,
        triggers: TriggerMatcher | None,
        *,
        findings: FindingTable | None = None,
        normalizer: Normalizer | None = None,
        keywords: KeywordCounter | None = None,
        history: Stage | None = None,
    ) -> None:
        self.options = options
        self.triggers = triggers
        self.findings = FindingTable() if findings is None else findings
        self.normalizer = normalizer
        self.keywords = keywords
        self.history = history  # Gets every line once it is classified, even if a parser consumes it.
        self.match_cache = SignatureCache()  # Results of `TriggerMatcher.match_parser`.
        self.active = self.detected = detected  # `detected` resumes after another parser's section.
        self.parsers: dict[type[Parser], Parser] = {type(detected): detected} if detected else {}
        self.outer: Parser | None = None  # The parser whose section encloses the active one.
        self.previous_line: Line | None = None
        self.parser_error: Exception | None = None
        if detected:
            detected.start(self.findings)

    def feed(self, batch: Batch) -> Batch:
        output: Batch = []
        for event in batch:
            if isinstance(event, Line):
                line = event
                if self.active is None:
                    self.ensure_classified(line)
                if (self.active is not None or self.may_start_section(line)) and self.route_line(line):
                    continue
                if line.signature.role != BLANK:
                    self.previous_line = None if line.is_parsed else line
            output.append(event)
        if self.keywords is not None and not self.keywords.is_partial:
            self.keywords.feed(batch)
        if self.history is not None:
            self.history.feed(batch)
        return output

    def ensure_classified(self, line: Line) -> None:
        if self.normalizer is not None and not line.signature.key:
            self.normalizer.classify_line(line)

    def may_start_section(self, line: Line) -> bool:
        """A log record never starts a section."""
        return (
            self.triggers is not None
            and not line.signature.has_log_header
            and self.triggers.has_allowed_first_byte(line)
        )

    def is_parsing(self) -> bool:
        return self.active is not None

    def is_start_line(self, line: Line) -> bool:
        """Whether a line with the signature of `line` can open a parser."""
        triggers = self.triggers
        return (
            triggers is not None and self.may_start_section(line) and triggers.match_parser(line, object) > 0
        )

    def route_line(self, line: Line) -> bool:
        """Return whether the active parser consumed `line`. An exception disables all parsers."""
        try:
            parser = self.active
            if parser is not None and self.offer_line(parser, line):
                return True
            if self.active is not None and self.active.own_line is line:
                return False
            if parser is not self.detected and self.try_resume_detected(line):
                return True
            if self.triggers is not None and self.may_start_section(line):
                self.try_start_section(self.triggers, line)
        except Exception as error:
            self.parser_error = error
            self.disable_parsers()
            self.ensure_classified(line)
        return False

    def try_resume_detected(self, line: Line) -> bool:
        """Offer a line that another parser's section rejected to `detected`, if that quotes text.

        Otherwise the header or first row after a warning would be missing from the overview. A consumed line
        interrupts the section, which could otherwise stay active for hundreds of rows.
        """
        detected = self.detected
        if detected is None or not (detected.quotes_text and detected.is_active):
            return False
        if self.active is detected:  # The section ended at `line`.
            return self.offer_line(detected, line)
        if line.signature.role == BLANK or not detected.consume_line(line):
            return False
        self.active, self.outer, self.previous_line = detected, None, None
        return True

    def end_section(self) -> None:
        """End every section that a trigger started, interrupted ones too. Called between two commands."""
        for parser in self.parsers.values():
            if parser is not self.detected:
                parser.end_step()
        self.active = self.detected if self.detected is not None and self.detected.is_active else None
        self.outer = self.previous_line = None

    def disable_parsers(self) -> None:
        self.active = self.outer = self.detected = self.triggers = None
        self.parsers = {}

    def raise_parser_error(self) -> None:
        """Raise the stored `parser_error`, if any, and clear it."""
        error, self.parser_error = self.parser_error, None
        if error:
            raise error

    def offer_line(self, parser: Parser, line: Line) -> bool:
        if self.normalizer is None or line.signature.key:
            is_consumed = parser.consume_line(line)
        else:
            is_consumed = parser.consume_unclassified_line(line, self.normalizer)
        if not is_consumed:
            self.ensure_classified(line)
        if not parser.is_active:
            outer, self.outer = self.outer, None
            if outer is not None:
                self.active = outer
                return is_consumed or self.offer_line(outer, line)
            self.active = self.detected if self.detected is not None and self.detected.is_active else None
        if is_consumed and line.signature.role != BLANK:
            self.previous_line = None
        return is_consumed

    def try_start_section(self, triggers: TriggerMatcher, line: Line) -> None:
        match = self.match_cache.get(line.signature) if line.occurrence_index else None
        if match is None:
            match = triggers.match_parser(line, type(self.active))
            if line.occurrence_index and match >= 0:  # Many signatures occur only once.
                self.match_cache.put(line.signature, match)
        if match <= 0:
            return
        parser_class = triggers.load_parser_class(match - 1)
        if parser_class not in self.parsers:
            self.parsers[parser_class] = parser_class(self.options)
            self.parsers[parser_class].start(self.findings)
        parser = self.parsers[parser_class]
        if parser is self.active:
            return
        if parser is self.outer:
            self.outer = None
        elif self.active is not None and self.active.is_resumable and self.active is not self.detected:
            self.outer = self.active
        was_active = parser.is_active  # If true, another parser interrupted its last section.
        line.is_parsed = self.enter_section(parser, line)
        if was_active and not (line.is_parsed or parser.is_active):
            line.is_parsed = self.enter_section(parser, line)

    def enter_section(self, parser: Parser, line: Line) -> bool:
        self.active = parser
        parser.is_active, parser.previous_line = True, self.previous_line
        return self.offer_line(parser, line)

    def iter_items(
        self, findings: FindingTable, previous: PreviousFailures | None = None
    ) -> Iterator[tuple[str, Iterable[DigestItem]]]:
        """Yield each parser's name and items. `findings` is a copy of the table; pending ones are added."""
        for parser in self.parsers.values():
            yield parser.name, parser.render_items(findings, previous)

    def list_test_totals(self, findings: FindingTable) -> list[RunTotals]:
        """Return the totals of all test runs in input order. `findings` has been through `iter_items`."""
        runs = [run for parser in self.parsers.values() for run in parser.list_test_totals(findings)]
        return sorted(runs, key=lambda run: run.line_number)

    def snapshot_findings(self) -> FindingTable:
        """Return a copy of the findings, as if the input ended here."""
        findings = self.findings.copy()
        for parser in self.parsers.values():
            parser.render_items(findings)
        return findings
