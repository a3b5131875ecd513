"""Word tables for line classification: levels, dates, error keywords, boilerplate and first words."""

from __future__ import annotations

from toc_stream.classify.envelopes import get_envelope_strings
from toc_stream.model.signature import (
    COMMAND,
    CONTINUATION,
    DEBUG,
    ERROR,
    FATAL,
    INFO,
    NOISE,
    PASSED,
    WARNING,
)
from toc_stream.text.long_lines import ERROR_KEYWORDS

DATE_WORDS = frozenset(
    b"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun AM PM UTC GMT".split()
)

LEVEL_WORDS = {
    DEBUG: "TRACE DEBUG VERBOSE FINE FINER FINEST DBG TRC D V",
    INFO: "INFO NOTICE INF LOG I",
    WARNING: "WARN WARNING WRN W",
    ERROR: "ERROR ERR SEVERE E",
    FATAL: "FATAL CRITICAL CRIT PANIC EMERG ALERT FTL F",
}
# Localized as by Java, gcc, make, git, apt and .NET. Levels are case-sensitive: many are ordinary words.
LOCALIZED_LEVEL_WORDS = {
    DEBUG: "FEIN FEINER PRÉCIS DETALLADO DETALHADO FINARE FINASTE 詳細 最も詳細 详细 较详细 미세",
    INFO: "INFORMATION INFOS INFORMACIÓN INFORMAZIONI INFORMAÇÕES 情報 정보 信息 資訊",
    WARNING: "WARNUNG AVERTISSEMENT ADVERTENCIA AVVERTENZA ADVERTÊNCIA VARNING 警告 경고",
    ERROR: "SCHWERWIEGEND GRAVE ALLVARLIG 重大 심각 严重 嚴重 "
    "FEHLER ERREUR ERRORE ERRO ОШИБКА エラー 오류 错误 錯誤",
}
LEVEL_BY_WORD = {
    spelling.encode(): level
    for level, names in LEVEL_WORDS.items()
    for name in names.split()
    for spelling in (name, name.title(), name.lower() if len(name) > 1 else name)
} | {name.encode(): level for level, names in LOCALIZED_LEVEL_WORDS.items() for name in names.split()}
# pino and bunyan write a record's level as a number.
LEVEL_BY_NUMBER = {b"10": DEBUG, b"20": DEBUG, b"30": INFO, b"40": WARNING, b"50": ERROR, b"60": FATAL}

# These count only in label position. Matching ignores the case of ASCII letters only.
LOCALIZED_ERROR_LABELS = (
    "schwerwiegend|fehler|fehl:|erreur|erreur interne du compilateur|error interno del compilador"
    "|errore|erro:|fout"
    "|fel:|fejl|virhe|hata|błąd|ошибка|Ошибка|ошибка компилятора|Ошб:|помилка"
    "|エラー|重大|오류|심각|错误|錯誤|严重|嚴重|err\xa0:"
)
LOCALIZED_FATAL_LABELS = (
    "schwerwiegender fehler|erreur fatale|fatal\xa0:|error fatal|fatale fout|ödesdigert"
    "|ödesdigert fel|fatal fejl|vakava virhe|onulmaz|ölümcül hata|фатальная ошибка|критична помилка"
    "|致命的エラー|致命错误|致命錯誤|嚴重錯誤"
)
LOCALIZED_WARNING_LABELS = (
    "warnung|avertissement|: attention|advertencia|aviso|let op|varning|advarsel|varoitus|uyarı"
    "|предупреждение|попередження|警告|경고"
)
# These mark an error in any position.
LOCALIZED_ERROR_PHRASES = (
    "] erro |] fel |fehler beim buildvorgang|Échec de la build|ビルドに失敗しました"
    "|unbehandelte ausnahme|exception non gérée|excepción no controlada|eccezione non gestita"
    "|Необработанное исключение|未处理的异常"
)


BOILERPLATE_PHRASES = (  # Lower-case phrases from lines that a tool prints for every failure.
    # Maven, Gradle and the JVM
    "to see the full stack trace of the errors|re-run maven using the|[error] -> [help 1]|] [help 1] http"
    "|for more information about the errors and possible|after correcting the problems, you can resume"
    "|mvn <goals> -r|mvn <args> -r|for the individual test results|refer to dump files (if any exist)"
    "|because they threaten the stability of your build|future maven versions might no longer support"
    "|* try:|run with --stacktrace option|run with --info or --debug|run with --scan to get"
    "|get more help at http|deprecated gradle features were used|use '--warning-mode all'"
    "|command_line_interface.html#sec|picked up java_tool_options|picked up _java_options"
    "|warning: illegal reflective access|an illegal reflective access operation has"
    "|use --illegal-access=warn|all illegal access operations will be"
    "|please consider reporting this to the maintainers|[info] finished at: |[info] final memory: "
    "|plugin validation issues were detected|for more or less details, use 'maven.plugin.validation'"
    "|[warning]  * |please remove or make sure it appears in the correct"
    # npm and yarn
    "|a complete log of this run can be found|this is probably not a problem with npm|npm err!     /"
    "|if you need help, you may report this|<https://github.com/npm/npm/issues>"
    "|please include the following file|make sure you have the latest version of node"
    "|if you do, this is most likely a problem|not with npm itself|tell the author that this fails on your"
    "|you can get information on how to open an issue|npm owner ls "
    "|or if that isn't available, you can get their|there is likely additional logging output above"
    "|npm err! argv |npm err! node v|npm err! npm  v|npm err! linux |npm err! darwin "
    "|npm err!     npm bugs |info visit https://yarnpkg|packages are looking for funding|run `npm fund`"
    "|use `node --trace-"
    # Rust, Python and others
    "|for more information about this error, try|for more information about an error, try"
    "|some errors have detailed explanations|to learn more, run the command again with"
    "|build failed, waiting for other jobs|*** waiting for unfinished jobs"
    "|this error originates from a subprocess|this is an issue with the package mentioned above"
    "|a new release of pip |to update, run: |you are using pip version|you should consider upgrading via"
    "|see full trace by running task with"
)


# Keyword groups. The quality score counts lines that have one, and `agentic` mode keeps them.
KEYWORD_GROUPS = (*[keyword.decode() for keyword in ERROR_KEYWORDS], "timeout", "assertion")
ERROR_GROUP, FAIL_GROUP, FATAL_GROUP = (
    1 << KEYWORD_GROUPS.index(name) for name in ("error", "fail", "fatal")
)

# Keyword kinds.
HINT = 0  # Raises the error score without setting a level.
ERROR_LABEL = 1  # An error in label position (`error:`, `FAILED`), otherwise a hint.
ERROR_PHRASE = 2  # An error in any position.
WARNING_LABEL = 3  # A warning in label position.
PASS_WORD = 4  # A passing test or, next to a count, the totals line.
EXIT_STATUS = 5  # Followed by an exit status.
STEP_ABORT = 6  # The CI system aborted a step.
CHECK_MARK = 7  # A passing test, in any position.
SUMMARY_PHRASE = 8  # A tool's final status line.
BOILERPLATE_PHRASE = 9  # Gives the line the ADVICE role, overriding its other keywords.
LOCALIZED_LABEL = 10  # A non-English label; ignored outside label position.
UPPERCASE_PREFIX = 11  # An error if it starts the line in upper case, otherwise ignored.

LABEL_SCORE = 8
FATAL_SCORE = 10

# (kind, group, score, phrases)
KEYWORDS = (
    (ERROR_LABEL, "error", 4, "error|errors|errored|err!|severe"),
    (ERROR_LABEL, "fail", 4, "fail|failed|failure|failures|failing|fails"),
    (ERROR_LABEL, "panic", 4, "panic|abort|aborted|aborting|crash|crashed"),
    (ERROR_LABEL, "fatal", 5, "fatal|critical|crit|emergency|emerg"),
    (ERROR_LABEL, "exception", 4, "exception|traceback"),
    (HINT, "exception", 3, "exceptions|unhandled|uncaught|thrown|backtrace|stacktrace|stack trace"),
    (HINT, "timeout", 4, "timed out|timed-out|etimedout|deadline exceeded"),
    (HINT, "timeout", 2, "timeout|timeouts"),
    (HINT, "denied", 4, "denied|refused|forbidden|unauthorized|not permitted|rejected|econnrefused"),
    (HINT, "assertion", 3, "assert|assertion|mismatch|mismatched"),
    (HINT, "panic", 4, "killed|deadlock|out of memory|overflow|corrupt|corrupted|panicked|panics"),
    (HINT, "fail", 3, "cannot|can't|could not|couldn't|unable to|not found|no such file|does not exist"),
    (HINT, "fail", 3, "unreachable|unavailable|unresolved|not recognized|not defined"),
    (HINT, "fail", 3, "broken|conflict|truncated"),
    (HINT, "", 3, "expected|unexpected|undefined|invalid|missing|illegal|unsupported|unrecognized|violation"),
    (HINT, "", 3, "offense|offenses|problem|problems|incompatible|not allowed|does not match|wrong|unmet"),
    (HINT, "", 6, "❌ |✗ |✘ |✖ "),
    (HINT, "", 2, "actual|unknown|unused|please|should be|must be|did not|didn't|does not|doesn't|differ"),
    (ERROR_PHRASE, "panic", 9, "panicked at|segmentation fault|core dumped|sigsegv|sigabrt|bus error"),
    (ERROR_PHRASE, "exception", 8, "exception in thread|traceback (most recent|uncaught exception"),
    (ERROR_PHRASE, "exception", 8, "unhandled exception|unhandled rejection"),
    (UPPERCASE_PREFIX, "assertion", 8, "assert:|assertion:"),
    (ERROR_PHRASE, "assertion", 8, "assertion failed|failed asserting"),
    (ERROR_PHRASE, "error", 8, "command not found|undefined reference|syntax error|no space left on device"),
    (ERROR_PHRASE, "error", 8, "an error occurred|no rule to make target|build failed|compilation failed"),
    (ERROR_PHRASE, "error", 8, ": unbound variable"),
    (ERROR_PHRASE, "error", 8, ": cannot access|: cannot stat|: cannot open|: cannot create"),
    (ERROR_PHRASE, "assertion", 8, ": assertion `|: assertion '"),
    (ERROR_PHRASE, "error", 8, "npm error|cmake error|curl: (|: not found|: no such file or directory"),
    (ERROR_PHRASE, "panic", 9, "kernel panic|terminate called|segfault at|keyboardinterrupt"),
    (HINT, "panic", 5, "crashloopbackoff|oomkilled|oom-kill"),
    (ERROR_PHRASE, "fail", 8, "***failed|***timeout|***exception|' failed ("),
    (ERROR_PHRASE, "denied", 7, ": permission denied"),
    (WARNING_LABEL, "", 1, "warn|warning|warnings|deprecated|deprecation"),
    (LOCALIZED_LABEL, "error", LABEL_SCORE, LOCALIZED_ERROR_LABELS),
    (LOCALIZED_LABEL, "fatal", FATAL_SCORE, LOCALIZED_FATAL_LABELS),
    (LOCALIZED_LABEL, "", 1, LOCALIZED_WARNING_LABELS),
    (ERROR_PHRASE, "error", LABEL_SCORE, LOCALIZED_ERROR_PHRASES),
    (PASS_WORD, "", 0, "passed|passing|skipped|xfail|succeeded"),
    (CHECK_MARK, "", 0, " ✓ "),
    (SUMMARY_PHRASE, "", 0, "build success|build successful|test result"),
    (EXIT_STATUS, "fail", 6, "exit code|exit status|exited with|exited with code|exited with status"),
    (EXIT_STATUS, "fail", 6, "non-zero code|exit value|returned exit code"),
    (BOILERPLATE_PHRASE, "", 0, BOILERPLATE_PHRASES),
    (STEP_ABORT, "timeout", 8, b"|".join(get_envelope_strings("abort_phrases")).decode()),
)

# Provisional roles from a line's first word. LineClassifier resolves them to the roles of LineSignature.
SOURCE_CODE = 100  # Source or script text, whose keywords do not indicate an error.
FAILURE = 101
MAY_BE_FRAME = 102
MAY_BE_FAILURE = 103
SUSPICIOUS = 104
FIRST_WORDS_BY_ROLE = {
    NOISE: """
        Downloading Downloaded Download Downloading: Downloaded: Fetching Fetched Unpacking Selecting
        Preparing Setting Processing Collecting Requirement Installing Installed Compiling Checking Resolving
        Receiving Extracting Reading (Reading Cloning Updating Using Progress Uploading Verifying Pulling
        Copying Linking Removing Adding Building Generating Scanning Entering Leaving Get Hit Ign
        checking copying creating adding inflating: creating: extracting: remote: byte-compiling
    """,
    PASSED: "ok ✓ ✔ √ PASS PASS: PASSED SKIP SKIP: ○ ↓",
    COMMAND: "$",
    CONTINUATION: """
        | = --> ^ note: help: Note: hint: Caused ... During Suppressed:
        + - @@ +++ --- > E goroutine
    """,
    SOURCE_CODE: """
        echo printf if elif raise throw return except catch def fn func class import // /* #define
        export const let var try: assert
    """,
    FAILURE: "✗ ✘ ✕ ✖ × ❌ ⨯ [✘] [✗] (fail) CONFLICT E: e:",
    MAY_BE_FRAME: "at from File",
    MAY_BE_FAILURE: "not",
    SUSPICIOUS: "1) 2) 3) 4) 5) 6) 7) 8) 9) [!] [x] [X] ● !! !!! ** *** Expected: Actual: Received:",
}

COMPARISON_PREFIXES = (b"expected:", b"expected :", b"actual:", b"actual ", b"received:", b"got:", b"want:")


def is_comparison(text: bytes) -> bool:
    """Whether `text` gives the expected or the actual value of a failed assertion."""
    return text.lstrip(b"# \t")[:12].lower().startswith(COMPARISON_PREFIXES)
