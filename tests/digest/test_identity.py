"""Distinct errors are not merged, in any language, and the ids of merged errors are listed."""

import re

import pytest
from digest.backends import collect_events
from digest.logs import build_noise, format_timestamp, join_lines, make_prose, split_lines, strip_counts
from follow.follow_session import follow_to_end

from toc_stream import compress
from toc_stream.operators import normalize


def compress_report(lines, **options):
    return compress(join_lines(lines), cache=False, exit_code=1, max_bytes=3000, **options)


def add_timestamps(lines):
    return [f"{format_timestamp(second)} {line}" for second, line in enumerate(lines)]


@pytest.mark.parametrize(
    ("template", "common", "outlier"),
    [
        ("ERROR: [{}] the entry was refused", "BILLINGRUN0031", "BILLINGRUN0077"),
        ("ERROR: the statement failed: {}: see the log", "SQLSTATE[23505]", "SQLSTATE[40001]"),
        ("ERROR: the call failed with {} in the shim", "0x80070005", "0x8007000E"),
        ("ERROR: the call failed (HRESULT: {})", "0x80004005", "0x80070057"),
        ("ERROR: rule {} is broken by this module", "F401", "E401"),
        ("OSError: [Errno {}] the mount is gone", "5", "116"),
        ("lib\\cart.c  {}  Error 12: the name is not declared", "48", "171"),
        ("ERROR in cart.xml line={} the tag is open", "48", "171"),
    ],
)
def test_a_different_code_or_location_is_a_distinct_error(template, common, outlier):
    for position in (0, 1, 40):
        lines = [template.format(outlier if index == position else common) for index in range(80)]
        digest = compress_report(build_noise(100) + lines)
        assert template.format(outlier) in split_lines(digest)
        assert f"{template.format(common)} [×79]" in split_lines(digest)


@pytest.mark.parametrize("gap_lines", [0, 1, 60])
def test_the_ids_of_an_error_are_listed_within_the_budget(gap_lines):
    ids = [str(70_000 + 37 * n) for n in range(40)]
    lines = [line for id in ids for line in [f"ERROR cannot ship parcel {id}", *["INFO idle"] * gap_lines]]
    digest = compress_report(add_timestamps([*lines, *["INFO idle"] * 100]))
    assert [id for id in ids if id not in digest] == []


def test_an_id_list_over_the_budget_ends_with_an_ellipsis():
    digest = compress_report([f"ERROR cannot ship parcel {70_000 + n}" for n in range(3000)])
    assert re.search(r"^\[(29\d\d|3000) alike: 70001, .*, …\]$", digest, re.MULTILINE)


@pytest.mark.parametrize("second_pool", [7, 8])
def test_a_recurring_error_gives_its_last_line_number(second_pool):
    lines = [f"INFO {text}" for text in make_prose(900)]
    lines[10], lines[700] = "ERROR pool 7 is exhausted", f"ERROR pool {second_pool} is exhausted"
    assert "last at line 701]" in compress_report(add_timestamps(lines))


def get_level(text):
    return collect_events(join_lines(text), normalize())[0].level


@pytest.mark.parametrize(
    ("level", "text"),
    [
        *[
            ("error", template.format(word))
            for word in ("SCHWERWIEGEND", "GRAVE", "ALLVARLIG", "重大", "심각", "严重", "嚴重")
            for template in ("{}: x y", "01-Mar-2026 10:00:00.120 {} [main] x y")
        ],
        ("error", "a.c:3:5: Fehler: »x« ist nicht deklariert"),
        ("error", "a.c:3:5: erreur: « x » non déclaré"),
        ("error", "a.c:3:5: ошибка: «x» не описан"),
        ("error", "a.c:3:5: 错误：‘x’未声明"),
        ("error", "a.c:3:5: 编译器内部错误：段错误"),
        ("error", "A.java:3: エラー: シンボルを見つけられません"),
        ("error", "a.c:3:5: fel: ”x” odeklarerad"),
        ("fatal", "a.c:1:10: schwerwiegender Fehler: b.h: Datei fehlt"),
        ("fatal", "fatal\xa0: ce n'est pas un dépôt git"),
        ("fatal", "致命错误：不是 git 仓库"),
        ("error", "erreur\xa0: le chemin est inconnu"),
        ("error", "make: *** [Makefile:2: all] Fehler 1"),
        ("error", "make: *** [Makefile:2: all] Erro 1"),
        ("error", "make: *** [Makefile:2：all] 错误 1"),
        ("error", "Fehl:3 http://deb.example stable InRelease"),
        ("error", "Fehler beim Buildvorgang."),
        ("warning", "a.c:3:5: Warnung: Variable »x« wird nicht verwendet"),
        ("warning", "a.c:3:5: attention: variable inutilisée"),
        ("warning", "警告: [options] x"),
        ("info", "情報: the error: was handled"),
        ("", "    0 Fehler"),
        ("", "Tests: 12, Fehler: 0"),
        ("", "Die Fehlerbehandlung wurde geladen"),
        ("", "attention: flash"),
        ("", "10:00:00 grave accents are kept"),
        ("", "エラーはありません"),
        ("", "Compiling eiffel: done"),
    ],
)
def test_levels_in_other_languages(level, text):
    assert get_level(text) == level


@pytest.mark.parametrize("position", [0, 2500])
@pytest.mark.parametrize(
    ("common", "rare"),
    [("TIEDOT", "VAKAVA"), ("[tieto]", "[vika]"), ("ΠΛΗΡΟΦΟΡΙΑ", "ΣΦΑΛΜΑ"), ("INFO", "AUDIT")],
)
def test_a_rare_level_word_is_kept_whatever_it_is(common, rare, position):
    lines = add_timestamps(
        [f"{rare if index == position else common} {line}" for index, line in enumerate(make_prose(6000))]
    )
    assert lines[position] in strip_counts(compress_report(lines))
    assert lines[position] in split_lines(follow_to_end(join_lines(lines)).format_shown_lines())


def test_text_in_the_shape_of_a_ci_timestamp_is_not_ignored():
    rows = [f"node-{name}-abTxx:yy:zz.qqqqqqqZ error: the disk is full" for name in ("gh", "ij", "kl")] * 30
    digest = compress("\n".join(rows) + "\n", command="make", exit_code=2)
    assert "[×90]" not in digest and all(name in digest for name in ("node-gh", "node-ij", "node-kl"))


def test_a_falling_value_is_given_from_least_to_greatest():
    rows = [f"epoch done with loss {value}.25" for value in range(400, 0, -1)]
    assert "loss <2.25…400.25>" in compress("\n".join(rows) + "\n", command="make")
