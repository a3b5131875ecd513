"""Defines what is secret: token prefixes, secret names, and the values that are code, prose or placeholders.

This module is not compiled, so that its constants can be imported. `secrecy.py` applies them.
"""

from __future__ import annotations

# Character classes, as bit flags. The class of a string is the union of its characters' classes.
DIGIT, LOWER, UPPER, DASH, UNDERSCORE, DOT, PLUS_OR_SLASH, EQUALS, TILDE, SPACE = (
    1 << bit for bit in range(10)
)
SEPARATOR, QUOTE, USER_NAME, PASSWORD, HOST, UNQUOTED, LINE = (1 << bit for bit in range(10, 17))
LETTER = LOWER | UPPER
ALPHANUMERIC = DIGIT | LETTER
BASE64 = ALPHANUMERIC | PLUS_OR_SLASH | EQUALS
BASE64URL = ALPHANUMERIC | DASH | UNDERSCORE
DOTTED = BASE64URL | DOT
HEADER_VALUE = DOTTED | BASE64 | TILDE  # `token68` in RFC 9110.

ESCAPE = 0x1B
NOT_ASCII = 0x80  # The code of any non-ASCII character in an encoding that does not extend ASCII.
END = 0x100  # The code at an offset that is out of range.

CLASSES = [LINE] * 0x21 + [USER_NAME | PASSWORD | HOST | UNQUOTED | LINE] * (END - 0x21) + [0]
for _class, _members in (
    (DIGIT, b"0123456789"),
    (LOWER, b"abcdefghijklmnopqrstuvwxyz"),
    (UPPER, b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    (DASH, b"-"),
    (UNDERSCORE, b"_"),
    (DOT, b"."),
    (PLUS_OR_SLASH, b"+/"),
    (EQUALS, b"="),
    (TILDE, b"~"),
    (SPACE, b" \t"),
    (QUOTE, b"\"'`"),
    (SEPARATOR, b" \t:=>,\"'`\\[]"),  # Between a name and its value, in headers, JSON and source code.
):
    for _byte in _members:
        CLASSES[_byte] |= _class
for _class, _non_members in (
    (USER_NAME, b"/\\\"`<>?,;'|()[]:#"),
    (PASSWORD, b'/\\"`@'),
    (HOST, b"/\\\"`<>?,;'|()[]@"),
    (UNQUOTED, b"\\\"'`"),
    (LINE, b"\0\r\n"),
):
    for _byte in _non_members:
        CLASSES[_byte] &= ~_class

# Token prefixes, the class of the token's body, and its minimum length. Where a prefix is distinctive, the
# minimum is below the issuer's length, so that a truncated token is masked too.
TOKENS = (
    ("ghp_ gho_ ghu_ ghr_ github_pat_", ALPHANUMERIC | UNDERSCORE, 20),  # GitHub
    ("ghs_", DOTTED, 20),  # GitHub App installation: ghs_APPID_JWT
    ("glpat- glptt- glrt- glrtr- gldt- glcbt- gloas-", DOTTED, 20),  # GitLab
    ("glft- glimt- glagent- glwt- glsoat- glffct-", DOTTED, 20),
    ("sk-ant- sk-proj- sk-svcacct- sk-or-v1-", BASE64URL, 20),  # Anthropic, OpenAI, OpenRouter
    ("sk-admin-", BASE64URL, 48),  # OpenAI
    ("sk- hf_ gsk_ xai- pplx-", ALPHANUMERIC, 30),  # OpenAI, Hugging Face, Groq, xAI, Perplexity
    ("sk_live_ sk_test_ sk_org_ rk_live_ rk_test_", ALPHANUMERIC, 20),  # Stripe
    ("sk_org_live_ sk_org_test_", ALPHANUMERIC, 20),
    ("whsec_", BASE64, 20),  # Stripe, Svix
    ("xoxb- xoxp- xoxa- xoxc- xoxr- xoxs- xoxe- xwfp- xapp-1-", BASE64URL, 20),  # Slack
    ("hooks.slack.com/services/", ALPHANUMERIC | PLUS_OR_SLASH, 40),
    ("AIza GOCSPX-", BASE64URL, 28),  # Google
    ("ya29.", DOTTED, 30),
    ("npm_ rubygems_ lin_api_ dop_v1_ doo_v1_ dor_v1_", ALPHANUMERIC, 32),  # Also Linear, DigitalOcean
    ("shpat_ shpca_ shppa_ shpss_ sntryu_", ALPHANUMERIC, 32),  # Shopify, Sentry
    ("pypi-AgE dckr_pat_ dckr_oat_ PMAK-", BASE64URL, 24),  # PyPI, Docker, Postman
    ("AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1", ALPHANUMERIC, 24),  # age
    ("hvs. hvb. hvr.", BASE64URL, 24),  # Vault
    ("SG.", DOTTED, 60),  # SendGrid
    ("ATATT3 ops_eyJ sntrys_", HEADER_VALUE, 60),  # Atlassian, 1Password, Sentry
    ("eyJhbGciOi eyJ0eXAiOi eyJraWQiOi", DOTTED, 30),  # A JSON Web Token: {"alg":, {"typ": or {"kid":
    # A base64-encoded PEM private key, as Kubernetes stores it: PKCS #8, RSA, EC and OpenSSH.
    ("LS0tLS1CRUdJTiBQUklW LS0tLS1CRUdJTiBSU0EgUFJJ LS0tLS1CRUdJTiBFQyBQUklW", BASE64, 60),
    ("LS0tLS1CRUdJTiBPUEVOU1NI", BASE64, 60),
)

# The strength of a name says which of its values are secret.
NEVER, IF_RANDOM, IF_NOT_WORD, ALWAYS = range(4)
# Each keyword's strength as a whole name, and after another word (`token`, `api_token`).
KEYWORDS = {
    **dict.fromkeys((b"password", b"passwd", b"passphrase", b"pwd", b"secret"), (ALWAYS, ALWAYS)),
    **dict.fromkeys((b"token", b"pass"), (IF_NOT_WORD, ALWAYS)),
    **dict.fromkeys((b"auth", b"credential", b"cookie"), (IF_NOT_WORD, IF_NOT_WORD)),
    **dict.fromkeys((b"key", b"sig", b"signature", b"bearer"), (IF_RANDOM, IF_RANDOM)),
}
# `key` after one of these words is a credential. Other keys index a map or a cache.
KEY_QUALIFIERS = tuple(
    b"api secret access private account signing encryption master license auth app client shared "
    b"subscription admin service deploy".split()
)
# A working directory, a test result, a sudo option and a .NET assembly's identity.
PUBLIC_NAMES = (b"PWD", b"OLDPWD", b"PASS", b"NOPASSWD", b"PublicKeyToken")
# A name with one of these words before its keyword is not a credential.
PUBLIC_QUALIFIERS = frozenset(
    b"public pub publishable next page continuation pagination cancellation unexpected cache primary "
    b"idempotency script has is use no eos bos pad unk max min num total".split()
)
# A name with one of these words after its keyword describes a credential, and does not contain it.
METADATA_SUFFIXES = frozenset(
    b"count id ids name names file path dir url uri endpoint type kind length len size limit ttl expiry "
    b"expires expiration timeout ref arn version policy method algorithm format usage sock header field "
    b"prefix fingerprint error exception user username host server provider".split()
)
# These words after a keyword leave its strength unchanged.
NEUTRAL_SUFFIXES = frozenset(
    b"value data base b raw plain text string old new confirm confirmation prod production staging dev "
    b"test".split()
)
# After these schemes any word is the credential. After others it must look random.
AUTHORIZATION_SCHEMES = frozenset(b"basic bearer token bot apikey api-key key negotiate ntlm ssws".split())
COOKIE_ATTRIBUTES = frozenset(b"path domain expires max-age samesite priority version comment".split())
# Each command's options that take a password, or for curl `user:password`.
PASSWORD_OPTIONS = {
    b"curl": (b"-u", b"-U", b"--user", b"--proxy-user"),
    **dict.fromkeys((b"mysql", b"mysqldump", b"mysqladmin", b"mariadb", b"sshpass", b" login"), (b"-p",)),
    b"redis-cli": (b"-a",),
}
# Words in the position of a credential that are none. They are often the cause of a failure.
PLACEHOLDERS = frozenset(
    b"undefined null none nil true false yes no on off token redacted filtered hidden masked sensitive "
    b"p pw pwd pass passwd password str string bytes any required optional missing empty unset invalid "
    b"read write await new not".split()
)

# The rules, which parse what follows a trigger.
TOKEN, FIXED_LENGTH_TOKEN, URL, AUTHORIZATION, NAMED_VALUE, PRIVATE_KEY, COMMAND, RESOURCE, LITERAL = range(9)
# Each trigger's rule, the class of the next character, and a token's minimum length.
TRIGGERS: dict[str, tuple[int, int, int]] = {
    **{
        prefix: (TOKEN, members, length)
        for prefixes, members, length in TOKENS
        for prefix in prefixes.split()
    },
    **dict.fromkeys(("AKIA", "ASIA", "ABIA"), (FIXED_LENGTH_TOKEN, ALPHANUMERIC, 16)),  # AWS
    **dict.fromkeys(("://", ":\\/\\/"), (URL, USER_NAME | PASSWORD, 0)),
    **dict.fromkeys(("-BEGIN ", "- BEGIN "), (PRIVATE_KEY, 0, 0)),
    **dict.fromkeys(map(bytes.decode, KEYWORDS), (NAMED_VALUE, 0, 0)),
    **dict.fromkeys(map(bytes.decode, PASSWORD_OPTIONS), (COMMAND, 0, 0)),
    **{key + end: (RESOURCE, 0, 0) for key in ("kind", "data", "stringData") for end in ":\"'\\"},
    "authorization": (AUTHORIZATION, 0, 0),
}

# The syntax between a name and its value.
NO_SYNTAX, ASSIGNMENT, SPACED_ASSIGNMENT, COLON, XML_ELEMENT, COMMA, WHITESPACE, QUOTED = range(8)

# All lengths are in characters.
MAX_LOOKAHEAD = 64 * 1024  # From the end of a trigger.
MAX_NAME_LENGTH = 48  # Also of a scheme, a key's label and a run of separators.
MAX_SAMPLE_LENGTH = 96  # A value is classified by this prefix, so one full of triggers takes linear time.
MAX_EXTENSION_LENGTH = 5
MIN_RANDOM_LENGTH = 16
MIN_LITERAL_LENGTH = 8
MAX_LITERAL_LENGTH = 8192
CODE = (
    rb"[!&*@]?[A-Za-z_][\w.:]*(?:[(\[{<]|\)\.)"  # A call or a subscript.
    rb"|[@:]?[A-Za-z_]\w*(?:(?:\.|->|::)(?:[A-Za-z_]+\d?|[A-Z\d]+_\w+))+(?:@[\da-f]+)?$"  # A field.
    rb"|[(!&*@:]?(?:[A-Za-z]*_[A-Za-z_]+|self|secret|key|value)$"  # A variable.
    rb"|[a-z_]+(?:=[^=]|/\d$)"  # The next parameter, or an Erlang function.
)
# A version, a version range or a number with a unit.
QUANTITY = rb"[\^~<>=v ]*\d+(?:\.[\dx*]+)+(?:[-+ ].*)?$|\d{1,5}(?:[a-z]{1,2}|%)$"
JSON_SCALAR = rb"true|false|null|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
SENTENCE = rb"(?i).*\b(?:is|are|be|must|not|no|the|an?|your|of|to|for|required|invalid|too|enter)\b"
