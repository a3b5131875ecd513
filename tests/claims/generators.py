"""Seeded inputs whose true counts and bounds are known."""

NOUNS = ("basket", "coupon", "ledger", "parcel", "refund", "tariff", "tenant", "voucher")


def choose_results(random):
    """Return (test name, failure message or "") for each test of a run that has a failure."""
    messages = [f"{noun} is {random.choice(['empty', 'locked', 'stale'])}" for noun in NOUNS[:3]]
    failure_rate = random.choice([0.02, 0.2, 0.9])
    return [
        (
            f"test_{random.choice(NOUNS)}_{number}",
            random.choice(messages) * (not number or random.random() < failure_rate),
        )
        for number in range(random.choice([12, 40, 120]))
    ]


def format_pytest_run(results):
    failures = [(name, message) for name, message in results if message]
    lines = ["=" * 20 + " test session starts " + "=" * 20, f"collected {len(results)} items", ""]
    lines += [f"tests/test_shop.py::{name} {'FAILED' if message else 'PASSED'}" for name, message in results]
    lines += ["", "=" * 20 + " FAILURES " + "=" * 20] * bool(failures)
    for name, message in failures:
        lines += [f"{'_' * 20} {name} {'_' * 20}", "", f"    def {name}():", ">       place_order()"]
        lines += [f"E       ValueError: {message}", "", "tests/test_shop.py:9: ValueError"]
    lines += ["=" * 20 + " short test summary info " + "=" * 20] * bool(failures)
    lines += [f"FAILED tests/test_shop.py::{name} - ValueError: {message}" for name, message in failures]
    totals = f"{len(failures)} failed, " * bool(failures) + f"{len(results) - len(failures)} passed"
    return [*lines, f"{'=' * 20} {totals} in 0.52s {'=' * 20}"]


def format_unittest_run(results):
    failures = [(name, message) for name, message in results if message]
    lines = [f"{name} (shop.Tests.{name}) ... {'FAIL' if message else 'ok'}" for name, message in results]
    for name, message in failures:
        lines += ["", "=" * 70, f"FAIL: {name} (shop.Tests.{name})", "-" * 70]
        lines += ["Traceback (most recent call last):", f'  File "/app/shop.py", line 9, in {name}']
        lines += ["    self.assertTrue(order)", f"AssertionError: {message}"]
    return [
        *lines,
        "",
        "-" * 70,
        f"Ran {len(results)} tests in 0.520s",
        "",
        f"FAILED (failures={len(failures)})",
    ]


def format_cargo_run(results):
    failures = [(name, message) for name, message in results if message]
    lines = [f"running {len(results)} tests"]
    lines += [f"test shop::{name} ... {'FAILED' if message else 'ok'}" for name, message in results]
    lines += ["", "failures:", ""]
    for name, message in failures:
        lines += [f"---- shop::{name} stdout ----", f"thread 'shop::{name}' panicked at src/shop.rs:9:5:"]
        lines += [message, ""]
    lines += ["failures:", *(f"    shop::{name}" for name, _ in failures), ""]
    totals = f"{len(results) - len(failures)} passed; {len(failures)} failed; 0 ignored"
    return [*lines, f"test result: FAILED. {totals}; 0 measured; 0 filtered out; finished in 0.52s"]


RUNNERS = {
    "pytest -v": format_pytest_run,
    "python -m unittest -v": format_unittest_run,
    "cargo test": format_cargo_run,
}

# Each formats the integers from 100 to 199 as values in ascending order.
VALUE_FORMATS = {
    "integer": str,
    "negative": lambda number: str(number * 3 - 999),
    "thousands": lambda number: f"{number * 977:,}",
    "fixed decimal": lambda number: f"{number / 16:.2f}",
    "shortest decimal": lambda number: str(number / 8),
    "version": lambda number: f"3.{number // 10 - 3}",
    "long version": lambda number: f"2.{number // 10 - 3}.{number % 10 + 5}",
    "duration": lambda number: f"{number // 60}m{number % 60}s",
    "time of day": lambda number: f"10:{number // 60:02}:{number % 60:02}",
    "time with milliseconds": lambda number: f"10:00:{number // 10},{number % 10}05",
}


def join_lines(lines):
    return "".join(f"{line}\n" for line in lines).encode()
