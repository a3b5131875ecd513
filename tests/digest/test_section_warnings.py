import pytest
from digest.ci_logs import Step, format_github_log

from toc_stream import Compressor, compress


def test_failed_section_without_errors_shows_its_warnings(tmp_path):
    names = ["cart", "order", "price", "stock", "user", "tax"]
    lines = ["[style] Checking formatting...", *[f"[style] [warn] src/{name}.js" for name in names]]
    lines += ["[style] [warn] Style issues found in 6 files.", "[style] check-style exited with code 1"]
    lines += [f"[build] compiling module {index} of the application" for index in range(200)]
    lines += ["[build] src/app.c:3:1: error: unknown type name 'cart'", "[build] make exited with code 2"]
    compressor = Compressor("diagnostic", cache_dir=tmp_path, record_stats=False, exit_code=1)
    compressor.feed("\n".join([*lines, ""]).encode())
    digest = str(compressor.finish())
    assert "[toc: " in digest
    for expected in [*[f"src/{name}.js" for name in names], "Style issues found", "unknown type name"]:
        assert expected in digest


PROGRESS = [f"compiling module {index} of the application" for index in range(200)]
GCC_WARNINGS = [f"src/{name}.c:3:1: warning: unused variable '{name}' [-Wunused]" for name in ("tax", "fee")]
ESLINT_WARNINGS = [
    "/app/a.js",
    *[f"  {line}:1  warning  Unexpected console  no-console" for line in range(1, 9)],
]


@pytest.mark.parametrize("warnings", [GCC_WARNINGS, ESLINT_WARNINGS])
@pytest.mark.parametrize("other_error", ["", "ERROR: no space", "src/app.c:3:1: error: unknown type name"])
def test_failed_step_without_errors_shows_its_parsed_warnings(warnings, other_error):
    steps = [Step("make", [*PROGRESS, other_error], 2)] if other_error else []
    steps.append(Step("./lint.sh", [*PROGRESS, *warnings, *PROGRESS], 1))
    digest = compress(format_github_log([], steps, []), cache=False)
    assert warnings[1] in digest and other_error in digest


def test_errors_of_a_job_without_an_error_marker_are_shown_beside_a_failed_job():
    steps = {
        "build": Step("make", [*PROGRESS, "src/app.c:3:1: error: unknown type name"], 2),
        "test": Step("./check.sh", [*PROGRESS, "ERROR: database is locked", *PROGRESS]),
    }
    log = "".join(format_github_log([], [step], []).replace("package", name) for name, step in steps.items())
    digest = compress(log, cache=False)
    assert "unknown type name" in digest and "database is locked" in digest
