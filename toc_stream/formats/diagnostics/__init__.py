"""Parsers of test failures, compiler and linter diagnostics and stack traces, and their lazy registry."""

from toc_stream.formats import ParserRegistration

_LOCATION_TRIGGERS = "|".join(
    [f".{extension}:{digit}" for extension in ("go", "py", "rb", "proto") for digit in range(1, 10)]
)

# Each parser, as `module:Class` in grammars/, with its triggers separated by `|`.
_TRIGGERS = {
    "python:PythonTraceback": "traceback (most recent",
    "python:PythonWarnings": "warning: ",
    "python:Unittest": (
        f"{'=' * 70}|{'-' * 70}|....|) ... ok| ... fail| ... error|) ... skipped| for alias '"
        "|testing against django|system check identified| test(s)| tests in | test in "
    ),
    "python:Sympy": "= test process starts|.py:test_",
    "pytest:Pytest": (
        "= test session starts|= failures =|= errors =|= passes =|= warnings summary|= short test summary"
        "|passed [ |___ test|___ error at |. [ |   [100%]|    [ | passed in |failed in |xpassed in "
        "| error in | errors in | skipped in | warning in | warnings in | deselected in "
    ),
    "rust:RustcDiagnostics": " --> ",
    "rust:CargoTest": (
        " stdout ----| ... failed| ... ok| ... ignored|pass [ |fail [ |sigsegv [|sigabrt [|timeout [ "
        "| summary [ |test result: "
    ),
    "rust:RustPanic": "panicked at ",
    "go:GoTest": (
        "=== run |=== cont |=== name |=== pause |--- pass: |--- fail: |--- skip: |_test.go:|ok  \t|fail\t"
        "|=== fail: | tests in | test in | tests, "
    ),
    "go:GoPanic": "panic: |fatal error: |goroutine |warning: data race",
    "javascript:Jest": "  ● |  ✕ |.test.|.spec.|__tests__|test suites: |tests:  ",
    "javascript:NodeTest": "✖ |✔ ",
    "javascript:Vitest": "⎯ failed |   × | tests) | test) |test files  |  tests  |  errors  ",
    "javascript:Mocha": " failing| passing (",
    "javascript:Tsc": " error ts",
    "javascript:Eslint": "  error  |  warning  |too many warnings",
    "jvm:Surefire": (
        "<<< failure!|[info] running |tests run: |failed tests:|tests in error:|<<< error!"
        "|[error] failures:|[error] errors:| t e s t s"
    ),
    "jvm:MavenJavac": ".java:[|warnings found and",
    "jvm:Gradle": " failed| completed, ",
    "ruby:Rspec": "failures:|failed examples:| examples, | example, ",
    "ruby:Minitest": "run options: |) failure:|) error:| assertions, ",
    "php:PhpUnit": "sebastian bergmann| failure:| failures:|was 1 error:| errors:|, assertions: |ok (",
    "javascript:Tap": "not ok |tap version |# subtest: |#   failed test",
    "native:GoogleTest": "[ run      ]|[==========]|[----------]|running main() from",
    "native:CTest": "  start | test #| test  |% tests passed|following tests failed",
    "native:Sanitizer": "sanitizer: ",
    "dotnet:DotnetTest": (
        "  failed |  passed |[xunit.net |starting test execution|! - failed|!  - failed"
        "|test summary: |total tests: "
    ),
    "dotnet:MsBuild": "): error |): warning | : error | : warning |): fatal error ",
    "pytest:CoverageTable": " stmts ",
    "pytest:PytestDurations": "= slowest ",
    "compilers:CompilerDiagnostics": (
        f": error: |: fatal error: |: warning: |{_LOCATION_TRIGGERS}|: in function|: in member"
        "|: in instantiation|in file included from|: undefined reference|: multiple definition"
        "|warnings found and|treated as errors"
    ),
    "threads:ThreadDump": ' tid=0x|" id=|(most recent call first)',
    "jvm:AtFrameTrace": "\tat |  at ",
}

REGISTRATIONS = tuple(
    ParserRegistration(f"{__name__}.grammars.{target}", *triggers.split("|"))
    for target, triggers in _TRIGGERS.items()
)

# The stack trace parsers, which are the only ones that follow mode runs.
TRACE_REGISTRATIONS = tuple(
    [entry for entry in REGISTRATIONS if entry.target.endswith(("Traceback", "Panic", "Trace"))]
)
TRACE_FIRST_BYTES = b"T+afgpt"  # A line with any other first byte cannot start a trace.
