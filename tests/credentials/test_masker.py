import base64
import json
import subprocess
import sys

import pytest
from credentials.fake_credentials import (
    HEADER_VALUE,
    LEAKS,
    MASKED_LEAKS,
    URL_PASSWORD,
    make_key_block,
    make_key_lines,
    make_token,
    make_token_body,
    replace_with_asterisks,
)
from digest.logs import limit_examples, split_at_offsets
from hypothesis import given
from hypothesis import strategies as st
from installed.source_only import SOURCE_ONLY

from toc_stream.credentials import patterns, quotations
from toc_stream.credentials.masker import Masker, mask_bytes, mask_stream
from toc_stream.credentials.quotations import QuotationMasker

PREFIXES = [
    (prefix, min_length) for prefixes, _, min_length in patterns.TOKENS for prefix in prefixes.split()
]
BEGIN, END = make_key_block([])


def mask_text(text):
    """Return the masked `text`, after checking that one-byte chunks give the same result."""
    data = text.encode()
    assert b"".join(mask_stream(split_at_offsets(data, range(len(data))), "utf-8")) == mask_bytes(data)
    return mask_bytes(data).decode()


@pytest.mark.parametrize(("prefix", "min_length"), PREFIXES)
def test_a_token_keeps_only_its_prefix(prefix, min_length):
    assert mask_text(f"key={make_token(prefix, min_length)}. Next") == f"key={prefix}{'*' * min_length}. Next"
    assert mask_text(make_token(prefix, min_length - 1)) == make_token(prefix, min_length - 1)


@pytest.mark.parametrize(
    "template",
    [
        "{}",
        " {}\r\n",
        '{{"msg":"failed\\n{}"}}',
        "\x1b[1;32m{}\x1b[0m",
        "\x1b(B{}",
        "?next=%2F%3Fq%3D{}&a=1",
        "key\\u003d{}",
        "密钥{}。",
        "https://x-access-token.{}@git.invalid/repo",
    ],
)
def test_a_token_is_masked_in_any_context(template):
    assert mask_text(template.format(make_token())) == template.format("gh" + "p_" + "*" * 36)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("id AK" + "IA{} used", "NOTREAL0NOTREAL0"),
        ("\x1b[01;31m\x1b[Ksk-\x1b[m\x1b[K{}", make_token_body(48)),
        ("redis://:{}@cache.invalid:6379/0", URL_PASSWORD),
        ("amqp://me@mail.invalid:{}@queue.invalid", URL_PASSWORD),
        ("mysql://üser:{}@db.invalid", "m?de@up#p:ss@1"),
        ("mysql://root:{}@db.invalid", "12345"),
        ("mysql://root:{}@db.invalid", "$made2Up"),
        ("postgres://app:{}@db.invalid/shop", "Made/Up+64="),
        ('"https:\\/\\/app:{}@web.invalid\\/"', URL_PASSWORD),
        ("https://{}@git.invalid/repo", "0123abcd" * 5),
        ("https://{}@git.invalid/repo", make_token()),
        ("https://{}:x-oauth-basic@git.invalid/repo", "0123abcd" * 5),
        ("> Authorization: Bearer {}\r\n", HEADER_VALUE),
        ("Authorization: Bearer {}\n", "madeupword"),
        ("proxy-authorization: basic {}\n", "bWFkZTp1cA=="),
        ("curl -H 'Authorization: token {}' -v", HEADER_VALUE),
        ('{{"Authorization": "Basic {}","Accept":"*/*"}}', "bWFkZTp1cDE="),
        ('{{\\"authorization\\":[\\"Bearer {}\\"]}}', HEADER_VALUE),
        ("map[Authorization:[Bearer {}] Host:[a]]", HEADER_VALUE),
        ("(b'authorization', b'Bearer {}')", HEADER_VALUE),
        ("HTTP_AUTHORIZATION=Bearer {}\n", HEADER_VALUE),
        ("\x1b[1mAuthorization\x1b[0m: \x1b[32mBearer {}\x1b[0m", HEADER_VALUE),
        ("Authorization: {} sent", make_token_body(24)),
        ("Authorization: Splunk {}", make_token_body(24)),
        ('Authorization: Digest username="me", realm="a b", response="{}", nc=00000001', make_token_body(32)),
        ("Authorization: AWS4-HMAC-SHA256 SignedHeaders=host;range, Signature={}\n", make_token_body(64)),
        ('"SecretAccessKey": "{}",', "Made/Up+" * 5),
        ("AWS_SECRET_ACCESS_KEY={}\n", make_token_body(40)),
        ("x-api-key: {}\n", make_token_body(24)),
        ("//registry.invalid/:_authToken={}\n", make_token_body(36)),
        ("sent Bearer {} twice", make_token_body(24)),
    ],
)
def test_only_the_secret_is_masked(template, secret):
    assert mask_text(template.format(secret)) == template.format("*" * len(secret))


@pytest.mark.parametrize(
    "text",
    [
        "task-" + "0123abcd" * 5,
        "npm_config_registry_with_a_long_name_of_many_words=1",
        "pod helpdesk-proj-7d9f8b6c5d-backend-xk2lp sk-learn-is-not-a-key-however-long-its-name",
        "ASIA" + "PACIFICREGIONSALES2024",
        "http://localhost:8080/@scope/name http://web.invalid:80?mail=me@mail.invalid",
        "ssh://git@git.invalid:22/repo git+ssh://git@git.invalid:org/repo@v1 file://C:/Users/me@home",
        "docker://alpine:3.19@sha256:" + "0123abcd" * 8,
        "['http://web.invalid:80','me@mail.invalid'] http://[::1]:80/",
        "a://u:${PASSWORD}@h a://u:$DB_PASS@h a://u:<password>@h a://u:[secure]@h a://user:password@h",
        "Authorization: Bearer undefined\nAuthorization: Bearer \nAuthorization: Bearer null",
        "Authorization: Bearer $TOKEN, Authorization: Bearer YOUR_API_KEY, Authorization: basic ***",
        "Authorization: Basic authentication is required. Authorization failed for user12345678901234567",
        "headers['Authorization'] = make_basic_auth_header(user)\nauthorization: RBAC denied",
        "aws_secret_access_key=settings.S3_SECRET_ACCESS_KEY, x-api-key: process.env.API_KEY_V2",
        "\n".join(
            make_key_block(make_key_lines(), "CERTIFICATE") + make_key_block(make_key_lines(), "PUBLIC KEY")
        ),
        f'if line == "{BEGIN}":\n    commit = "{"0123abcd" * 5}"\n    return True',
        f"expected {BEGIN}\nat main\ndone\n",
    ],
)
def test_text_that_resembles_a_credential_is_unchanged(text):
    assert mask_text(text) == text


@pytest.mark.parametrize("label", ["PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"])
@pytest.mark.parametrize(
    "format_lines",
    [
        "\n".join,
        "\r\n".join,
        lambda lines: "".join(json.dumps({"msg": line, "level": "info"}) + "\n" for line in lines),
        " ".join,
        lambda lines: json.dumps({"key": "\n".join(lines)}),
        lambda lines: json.dumps(json.dumps("\r\n".join(lines))),
        lambda lines: "".join(f"+{line}\n" for line in lines),
        lambda lines: "".join(f"-{line}\n" for line in lines),
        lambda lines: "".join(f'    "{line}\\n" +\n' for line in lines),
        lambda lines: "".join(f"2024-05-01T10:00:00Z web-1 | \x1b[36m{line}\x1b[0m\n" for line in lines),
        lambda lines: "".join(json.dumps({"log": line + "\n", "stream": "stdout"}) + "\n" for line in lines),
    ],
)
def test_only_the_base64_lines_of_a_private_key_are_masked(label, format_lines):
    lines = make_key_lines()
    text = f"before\n{format_lines(make_key_block(lines, label))}\nafter\n"
    assert mask_text(text) == replace_with_asterisks(text, *lines)


def test_an_encrypted_key_keeps_its_headers():
    text = "\n".join(make_key_block(["Proc-Type: 4,ENCRYPTED", "Comment: made up", "", *make_key_lines()]))
    assert mask_text(text) == replace_with_asterisks(text, *make_key_lines())


def test_a_key_with_escaped_slashes_is_still_json():
    line = base64.b64encode(b"made up key>made up key?" * 2).decode()
    text = json.dumps("\n".join(make_key_block([line]))).replace("/", "\\/").replace("+", "\\u002B")
    assert "\\/" in text and "\\u002B" in text
    assert set(json.loads(mask_text(text)).split("\n")[1]) == {"*"}


def test_text_after_a_truncated_key_is_unchanged():
    text = "\n".join([BEGIN, *make_key_lines()[:2], "done", *["next step"] * 60, make_key_lines(seed=7)[0]])
    assert mask_text(text) == replace_with_asterisks(text, *make_key_lines()[:2])


@pytest.mark.parametrize(
    ("actual_encoding", "declared_encoding"),
    [
        *[(name, name) for name in ("utf-16-le", "utf-16-be", "utf-32-be", "shift_jis", "gbk", "iso2022_jp")],
        *[(name, "utf-8") for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")],
        ("cp037", "cp037"),
    ],
)
@pytest.mark.parametrize("chunk_size", [1, 7, 10_000])
def test_any_encoding(actual_encoding, declared_encoding, chunk_size):
    data, expected = (
        text.replace("with ", "with 院").encode(actual_encoding, "ignore") for text in (LEAKS, MASKED_LEAKS)
    )
    assert (
        b"".join(mask_stream(split_at_offsets(data, range(0, len(data), chunk_size)), declared_encoding))
        == expected
    )


@pytest.mark.parametrize("encodings", [("utf-16", "utf-8"), ("utf-8", "utf-16-le")])
def test_a_file_that_was_appended_to_in_another_encoding(encodings):
    assert mask_bytes(b"".join(map(LEAKS.encode, encodings))) == b"".join(map(MASKED_LEAKS.encode, encodings))


FRAGMENTS = [
    *patterns.TRIGGERS,
    *[
        BEGIN,
        END,
        make_token_body(8),
        make_token_body(40),
        "Basic ",
        "a=",
        "\x1b[1m",
        "\x1b[",
        "\\n",
        "é",
        "\0",
    ],
    *":@/ \n\"'-.,=\\",
]


@limit_examples(300)
@given(
    st.lists(st.sampled_from(FRAGMENTS) | st.sampled_from(FRAGMENTS[-24:]), max_size=30),
    st.sampled_from(["utf-8", "utf-16-be"]),
    st.lists(st.integers(0, 400), max_size=20),
)
def test_masking_is_independent_of_chunking_and_writes_only_asterisks(fragments, encoding, offsets):
    text = "".join(fragments)
    unchunked = b"".join(mask_stream([text.encode(encoding)], encoding))
    assert b"".join(mask_stream(split_at_offsets(text.encode(encoding), offsets), encoding)) == unchunked
    data, asterisk = text.encode(encoding), "*".encode(encoding)
    assert all(after in (before, *asterisk) for before, after in zip(data, unchunked, strict=True))
    assert [len(line) for line in unchunked.split(b"\n")] == [len(line) for line in data.split(b"\n")]


def test_more_triggers_than_max_hits():
    text = "see http://web.invalid/ and a://me:{}@h\n"
    assert mask_bytes(text.format("made-up").encode() * 9000) == text.format("*******").encode() * 9000


def test_only_a_possible_secret_is_buffered():
    masker = Masker()
    for text in (b"test_hangs ...", b"Password: ", b"\n", b"open http://localhost:3000/\n"):
        assert masker.feed(text) == text
    assert masker.feed(make_token().encode()) == b"gh" + b"p_"
    assert masker.feed(b"\n") == b"*" * 36 + b"\n"


def test_buffering_of_an_unterminated_token_is_bounded():
    masker = Masker()
    returned_bytes = sum(len(masker.feed(chunk)) for chunk in [make_token().encode(), *[b"x" * 10_000] * 20])
    assert (returned_bytes, len(masker.pending_bytes) < 2000) == (200_040, True)


def test_the_plain_source_masks_identically_without_cython():
    script = (
        SOURCE_ONLY
        + """
sys.modules["cython"] = None
from toc_stream.credentials import masker

assert masker.__file__.endswith(".py")
sys.stdout.buffer.write(masker.mask_bytes(sys.stdin.buffer.read()))
"""
    )
    result = subprocess.run([sys.executable, "-c", script], input=LEAKS.encode(), stdout=subprocess.PIPE)
    assert result.stdout.decode() == MASKED_LEAKS


def test_a_quotation_is_masked_without_its_context():
    masker = QuotationMasker()
    masker.record_secrets(f"a://postgres:postgres@h Authorization: Bearer {HEADER_VALUE}\n{BEGIN}\n".encode())
    masker.record_secrets(make_key_lines()[0].encode() + b"\n")
    text = json.dumps(
        ["postgres is up", f"values:\n{HEADER_VALUE}", make_key_lines()[0][:30], "0123abcd" * 5]
    )
    assert masker.mask_quotation(text.encode()).decode() == replace_with_asterisks(
        text, HEADER_VALUE, make_key_lines()[0][:30]
    )


def test_secrets_beyond_max_secret_words_are_still_masked(monkeypatch):
    monkeypatch.setattr(quotations, "MAX_SECRET_WORDS", 3)
    masker = QuotationMasker()
    masker.record_secrets(
        b"".join(b"Authorization: Bearer %dmadeUpHeaderValue\n" % index for index in range(9))
    )
    assert masker.mask_quotation(b"refused 8madeUpHeaderValue") == b"refused " + b"*" * 18
