"""Each target's check, its seeds, and the tokens that the fuzzer may splice in."""

import itertools
import json
import random
import re
import traceback
from pathlib import Path

from toc_stream.classify.envelopes import get_envelope_strings
from toc_stream.formats import diagnostics, diff
from toc_stream.formats.commands.catalog import RULES
from toc_stream.formats.section_markers import MARKER_KINDS
from toc_stream.options import MODES

from . import command_line
from .cases import Case, encode_case
from .invariants import INTERFACES, PLANTED_ERROR, check_digest, check_escapes, check_splitter

FIXTURES = Path(__file__).parents[1] / "fixtures"
SEED_BYTES = 2_500
COMMANDS = (
    None,
    "cat a.py",
    "git diff",
    "docker logs a",
    *(rule["commands"][0] for rule in RULES if rule["commands"]),
)
COMMON_TOKENS = [
    f"\n{PLANTED_ERROR.decode()}\n",
    "\n",
    "\r\n",
    "\1",
    "\2",
    "\3",
    "é",
    "日",
    "٣",
    "²",
    "\u2028",
    "9" * 20,
]
ESCAPES = ["\x1b[31m", "\x1b[2A", "\x1b[1G", "\x1b[2K", "\x1b[9D", "\x1b]8;;", "\x1b\\", "^[[0m", "\b", "\r"]
CURSOR_MOVES = [
    *(f"\x1b[{count}{move}" for move in "ABCDEFGHJK" for count in ("", "2", "99")),
    *("\x1b[1A\x1b[2K", "\x1b[2;3H", "\x1b[s", "\x1b[u", "\x1b7", "\x1b8", "\x1bM", "\r", "\b"),
]
SECRETS = ["://u:", "@h", "Authorization: Bearer ", "ghp_", "eyJ", "-----BEGIN PRIVATE KEY-----\n"]

TERMINAL = [
    "one\r\ntwo\rthree\r\r\n\n\tfour é\n",
    "start \1x\2 \1 error: é日 \1y\1\nend",
    "\1\rfetch \2%\1\ndone\n",
    "\x1b[1;31mred \3\x1b[0m \x1b]8;;http://a\x1b\\link\x1b]8;;\a N\bNé\bé ^[[32m\x1b(B\n",
    f"api 0%\nweb 0%\n\1\x1b[2Aapi \2%\nweb \2%\n\1{PLANTED_ERROR.decode()}\n\x1b[1A\x1b[2Kapi done\n",
    "\1[####      ] \2%\n\1⠋ solving\n⠙ solving\n\x1b[2K\x1b[1Gsolved\n",
]
LOGS = [
    f"\0012026-03-01T10:00:0\2Z INFO GET /a/\3 200 \2ms from 10.0.0.\2:80\n\1{PLANTED_ERROR.decode()}\nbye\n",
    "ERROR job \2 failed: \3 at /home/me/app/src/a.py:\2\nWARN \3 is slow\nok \3 \3\n",
    "##[group]Run make\n\0012026-03-01T10:00:00.1234567Z cc -c \3.c\n\1##[endgroup]\n##[error]exit code 2\n",
    "\1web-1  | id 3f2b8c1e-9d4a-4b7e-8c21-5a6f0e9d1b37 \3 deadbeefcafe0123\n\0013 failed, 12 passed\n",
    "\1a\nb \2\n\n\1Mar  1 10:00:00 host app[7]: \3 denied\n[toc: 9 lines, 4 KB → 1 KB; toc show 0123abcd]\n",
    "\1clone https://u:\3@h/r\nAuthorization: Bearer \3\3\n\1ghp_\1A\2\1\n",
]
JSON = [
    '[\1{"id":\2,"name":"\3","status":"ok","n":1.10},\1{"id":-1e5,"status":"failed","error":"x\\n\\u00e9"}]',
    '{"a": {"b": [\1\2, \1null]},\n\1"\3": [true, {}],\n\1"text": "\1line é \2\\n\1error: lost"}\n',
    '\1{\n "code": 50\2,\n "msg": "\3 refused"\n}\n\1',
    '[\1[[{"level":"warn","data":"QUJD\2"}],"\3"],\1{"_toc_omitted":{"count":3}}]',
    '"\1\\ud83d\\ude00QUJD\1"',
    'HTTP 200\n\n[\1{"id":\2,"name":"\3"},\n\1{}]\nerror: closed\n',
    json.dumps(
        {"items": [{"n": index, "tags": ["a"] * index, "ok": index != 5} for index in range(9)]}, indent=1
    ),
]
YAML = [
    "base: &b\n  x: 1\nitems:\n\1- name: \3  # note\n  <<: *b\n  status: ok\n\1- status: failed\n-\n",
    "\1---\nkind: Pod\nspec:\n  n: \2\n  list: [a, {b: 'c'}]\n\1...\n",
    'a:\n  text: |\n\1    line é \2\n\1  b: !t "x"\n\1  \3: &a\2 >-\n    folded\n\1  ? k\n  : *a0\n',
]
RECORDS = [
    '\1{"ts":"2026-03-01T10:00:0\2Z","level":"info","msg":"hit \3","n":\2}\n\1{"level":"error","err":"x"}\n',
    '\1api | {"level":50,"msg":"job \2 failed","a":{"b":[\2]}}\n\1plain\n',
    '\1ts=\2 level=info msg="hit \\"\3\\" é" ok=true\n\1ts=9 level=error msg="db failed" err= status=503\n',
]
DIAGNOSTICS = [
    "src/\3.py:\2:1: F401 `\3` imported but unused\nsrc/a.c:\2:3: warning: unused '\3' [-Wunused]\n",
    "\1tests/test_\3.py ..F.s [ \2%]\n\1=== FAILURES ===\n\1___ test_\3 ___\nE   assert \2 == 1\n\1",
    'Traceback (most recent call last):\n\1  File "\3.py", line \2, in f\n    g()\n\1KeyError: 1\n',
]
DIFFS = [
    "\1diff --git a/\3 b/\3\nindex 1..2 100644\n--- a/\3\n+++ b/\3\n@@ -1,2 +1,2 @@ f\n a\n-b\2\n+c\n\1",
    "diff --git a/uv.lock b/uv.lock\n--- /dev/null\n+++ b/uv.lock\n@@ -0,0 +1,9999 @@\n\1+\3\n\1\\ No\n",
    'diff --git "a/é x" b/y\nsimilarity index 90%\nrename from x\nrename to y\nBinary files a and b differ\n',
    "diff --cc a\n--- a/a\n+++ b/a\n@@@ -1,1 -1,1 +1,3 @@@\n++<<<<<<< HEAD\n +a\n+ b\n",
]
ENVELOPED = [
    "##[group]Run make\nmake\nshell: sh\n##[endgroup]\n\1cc -c \3.c\n\1a.c:\2:1: error: \3\n"
    "##[error]Process completed with exit code 2.\nPost job cleanup.\n",
    "#0 building with x\n#1 [1/2] FROM a\n#1 DONE 0.1s\n#2 [2/2] RUN make\n\1#2 0.\2 \3\n#3 0.1 ok\n\1"
    "#2 ERROR: process did not complete successfully: exit code: 1\n",
    "Packages in scope: a, b\na:t: cache miss, executing 1\n\1a:t: \3 \2\nb:t: error: \3\n\1"
    "b:t: ERROR: command (/b) npm t exited (1)\n",
    'travis_fold:start:a\n\1travis_time:start:\2\n$ \3\nok\nThe command "\3" exited with \2.\n\1',
    '\1{"log":"ERROR \3 \2\\n","stream":"stderr","time":"2026-03-01T10:00:00.1Z"}\n\1',
    "\0012026-03-01T10:00:00.1Z stdout F \3 \2\n\1",
    "\1<14>\3 started\n<11>job \2 lost\n\1",
]
REPORTS = [
    '<?xml version="1.0"?>\n<testsuite tests="9">\n\1<testcase classname="a" name="\3"/>\n\1'
    '<testcase name="b"><failure message="1 != \2">a.py:3: &lt;x&gt;</failure></testcase>\n</testsuite>\n',
    '{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"x"}},"results":[\1{"ruleId":"R\2","level":"error",'
    '"message":{"text":"\3"},"locations":[{"physicalLocation":{"artifactLocation":{"uri":"a.c"}}}]},\1{}]}]}',
    '\1{"Action":"output","Package":"p","Test":"T\2","Output":"a_test.go:\2: \3\\n"}\n'
    '{"Action":"fail","Package":"p","Test":"T\2"}\n\1',
    '[\1{"filePath":"\3.js","messages":[{"ruleId":"semi","severity":2,"message":"\3","line":\2}]},\1{}]',
    '- main [ref=e1]:\n\1  - button "\3" [ref=e\2]\n  - paragraph: \3\n\1',
]
INCIDENTS = [
    "\0012026-03-01 10:\2:00 INFO served in 3\2 ms\n\0012026-03-01 11:00:00 INFO reloaded \3\n"
    "\0012026-03-01 11:00:0\2 ERROR timeout host=db-2\n\1",
    "\1Mar  1 23:59:\2 h app[7]: beat\n\1Mar  2 03:00:00 h app[7]: ERROR \3\n\00117723\2 WARN late\n\1",
]


def insert_cursor_moves(text):
    """The same few moves for the same text, most of them at the start of a line."""
    rng = random.Random(text)
    lines = text.split(b"\n")
    for index in rng.choices(range(len(lines)), k=2 + len(lines) // 8):
        offset = rng.choice([0, 0, rng.randint(0, len(lines[index]))])
        lines[index] = lines[index][:offset] + rng.choice(CURSOR_MOVES).encode() + lines[index][offset:]
    return b"\n".join(lines)


def make_template_seeds(templates):
    """Each template at a size below the threshold, above it, and above the head, in changing modes."""
    modes, interfaces = itertools.cycle(MODES[:5]), itertools.cycle(INTERFACES)
    for template in templates:
        yield encode_case(template, chunk=1)
        yield encode_case(template, size=1_500, threshold_bytes=0, target_bytes=600, mode=next(modes))
        yield encode_case(template, size=3_300)
        yield encode_case(insert_cursor_moves(template.encode()), size=3_300)
        yield encode_case(template, size=1_500, chunk=7, interface=next(interfaces))
    yield encode_case(templates[0], size=36_000, chunk=4_099)
    yield encode_case(templates[1], size=18_000, chunk=61)


def make_captured_seeds(pattern, directory=FIXTURES):
    """The start of each file, with the command that its name suggests, and once with cursor movements."""
    for path in sorted(filter(Path.is_file, directory.glob(pattern))):
        matching_indexes = [
            index
            for index, line in enumerate(COMMANDS)
            if line and path.stem.startswith(line.replace(" ", "-"))
        ]
        with path.open("rb") as file:
            start = file.read(SEED_BYTES)
        text, hint = start[: start.rfind(b"\n") + 1] or start, [*matching_indexes, 0][0]
        yield encode_case(text, hint=hint, threshold_bytes=0, target_bytes=600)
        yield encode_case(text, hint=hint)
        yield encode_case(insert_cursor_moves(text), hint=hint)


class Target:
    def __init__(self, check, seeds, tokens, commands=(None,)):
        self.seeds = list(seeds)
        self.tokens = [*COMMON_TOKENS, *CURSOR_MOVES[:2], *tokens]
        self.decode_case = lambda raw: Case(raw, commands)
        self.check = lambda raw: check(
            raw if check is command_line.check_command_line else self.decode_case(raw)
        )


def run_check(target, raw):
    """None and the check's result, or the kind of failure and its traceback."""
    try:
        return None, target.check(raw)
    except Exception as error:
        function_name = traceback.extract_tb(error.__traceback__)[-1].name.rpartition(".")[2]
        label = (
            str(error)[:60]
            if isinstance(error, AssertionError)
            else f"{type(error).__name__} in {function_name}"
        )
        words = re.findall("[A-Za-z]+", " ".join([label, *getattr(error, "__notes__", [])]))
        return "-".join(words), traceback.format_exc()


def list_triggers(package):
    return [trigger for registration in package.REGISTRATIONS for trigger in registration.triggers]


JSON_TOKENS = [
    '"error":',
    '"status":500',
    '"level":"warn"',
    '"_toc_omitted":',
    "\\ud800",
    "[]",
    "{}",
    "null",
    "1e9",
]
TARGETS = {
    "splitter": Target(check_splitter, make_template_seeds(TERMINAL), ["\r", "error", "panic"]),
    "escapes": Target(check_escapes, make_template_seeds(TERMINAL), [*ESCAPES, *CURSOR_MOVES]),
    "json": Target(check_digest, make_template_seeds(JSON), JSON_TOKENS),
    "yaml": Target(
        check_digest, make_template_seeds(YAML), ["\n- ", "\n---\n", ": ", "&a ", "*a", "|\n", "? ", "!!set "]
    ),
    "records": Target(
        check_digest, make_template_seeds(RECORDS), [*JSON_TOKENS, " level=warn", ' msg="', "\\"]
    ),
    "diagnostics": Target(
        check_digest,
        [*make_template_seeds(DIAGNOSTICS), *make_captured_seeds("diagnostics/*.txt")],
        list_triggers(diagnostics),
    ),
    "diffs": Target(
        check_digest,
        [*make_template_seeds(DIFFS), *make_captured_seeds("commands/*/git-diff.txt")],
        list_triggers(diff),
    ),
    "commands": Target(
        check_digest,
        make_captured_seeds("commands/*/*.txt"),
        [start for rule in RULES for start in rule["starts"]],
        COMMANDS,
    ),
    "digest": Target(
        check_digest,
        make_template_seeds([*LOGS, *TERMINAL]),
        [*ESCAPES, *CURSOR_MOVES, *SECRETS, "ERROR ", "warning: ", "\ufeff"],
    ),
    "envelopes": Target(
        check_digest,
        make_template_seeds(ENVELOPED),
        [text.decode() for field in ("signatures", *MARKER_KINDS) for text in get_envelope_strings(field)],
    ),
    "reports": Target(
        check_digest, make_template_seeds(REPORTS), [*JSON_TOKENS, "<error>", "</", "/>", "<![CDATA[", "&#1;"]
    ),
    "timeline": Target(
        check_digest,
        make_template_seeds(INCIDENTS),
        ["ERROR ", "FATAL ", "+01:00", " PM", "T", "1999-12-31 "],
    ),
    "cli": Target(command_line.check_command_line, command_line.generate_seeds(), command_line.TOKENS),
}
