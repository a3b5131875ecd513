"""The entry points of `toc` and `toc-stream`. A subcommand's module is imported only when it is used."""

# Import only preloaded modules here: until `_run_as_process` runs, Ctrl-C would print a traceback.
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
else:
    import _signal as signal  # Built in, so already loaded.

# (module, function) by subcommand. Each function takes the remaining arguments and returns the exit status.
SUBCOMMANDS = {
    "run": ("compress", "run_command"),
    "show": ("store", "run_show"),
    "stats": ("store", "run_stats"),
    "hook": ("adapters", "run_hook"),
    "install": ("install", "run_install"),
    "uninstall": ("install", "run_uninstall"),
    "doctor": ("install", "run_doctor"),
    "mcp": ("adapters", "run_mcp"),
}
NEEDS_KEYBOARD_INTERRUPT = ("show", "install", "uninstall", "doctor")  # They clean up after Ctrl-C.
VERSION_FLAGS = ("--version", "-V")
MODULES_NEEDING_SHUTDOWN = ("atexit", "threading", "importlib.metadata")  # The last loads plugins.
GC_THRESHOLD = 50_000  # At Python's default of 700, each batch of lines would trigger several collections.


def run_toc() -> int:
    """The installed `toc` program."""
    return _exit_without_shutdown(main())


def run_toc_stream() -> int:
    """The installed `toc-stream` program."""
    return _exit_without_shutdown(main_follow())


def _exit_without_shutdown(status: int) -> int:
    """Skip interpreter shutdown (5% of a short run), unless third-party code may depend on it."""
    if not sys.modules.keys().isdisjoint(MODULES_NEEDING_SHUTDOWN):
        return status
    try:
        for stream in (sys.stdout, sys.stderr):
            if stream:
                stream.flush()
    except (OSError, ValueError):  # Normal interpreter shutdown handles the failed flush.
        return status
    os._exit(status)


def main(argv: list[str] | None = None) -> int:
    """Run `toc` and return its exit status. Without `argv`, use sys.argv and configure the process."""
    return _run_as_process(main) if argv is None else _run_reporting_errors(argv)


def main_follow(argv: list[str] | None = None) -> int:
    """Run `toc-stream`, which is `toc --follow`. The subcommands work under either name."""
    if argv is None:
        return _run_as_process(main_follow)
    is_subcommand = argv and argv[0] in (*SUBCOMMANDS, "help", *VERSION_FLAGS)
    return _run_reporting_errors(argv if is_subcommand else ["--follow", *argv])


def _run_as_process(entry_point: "Callable[[list[str]], int]") -> int:
    # SIGINT keeps its default action until a subcommand with state to save installs a handler.
    # KeyboardInterrupt is unreliable: inside an import's callbacks it is printed and then discarded.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    import gc

    gc.set_threshold(GC_THRESHOLD)
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:  # Closed: the next file opened would reuse its descriptor and receive its output.
            os.open(os.devnull, os.O_WRONLY)
    from toc_stream.cli.bytecode import install_archive_finder

    install_archive_finder()
    status = entry_point(sys.argv[1:])
    gc.freeze()  # Skips the collections at exit, 10% of a short run.
    return status - 2**32 if status >= 2**31 else status  # sys.exit needs a signed Windows crash status.


def _run_reporting_errors(argv: list[str]) -> int:
    """Convert each expected exception to an exit status and at most one line on standard error."""
    from toc_stream.cli.arguments import (
        EXIT_BROKEN_PIPE,
        EXIT_FAILURE,
        EXIT_INTERRUPTED,
        EXIT_USAGE,
        UsageError,
        print_os_error,
        print_warning,
    )
    from toc_stream.options import OptionError
    from toc_stream.sources import InputError

    try:
        return _dispatch_subcommand(argv)
    except (UsageError, OptionError, InputError) as error:
        print_warning(str(error))
        return EXIT_USAGE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        sys.stdout = None  # Otherwise the interpreter reports a failed flush on exit.
        return EXIT_BROKEN_PIPE
    except OSError as error:
        print_os_error(error)
        return EXIT_FAILURE


def _dispatch_subcommand(argv: list[str]) -> int:
    from toc_stream.cli.arguments import HelpRequested

    subcommand = argv[0] if argv else ""
    if subcommand in VERSION_FLAGS:
        return _print_version()
    if subcommand == "help":
        return _print_help(argv[1] if argv[1:] else "")
    if subcommand in SUBCOMMANDS and argv[1:2] in (["-h"], ["--help"]):
        return _print_help(subcommand)
    module_name, function_name = SUBCOMMANDS.get(subcommand, ("compress", "run_filter"))
    handler = getattr(__import__(f"{__name__}.{module_name}", fromlist=[function_name]), function_name)
    if subcommand in NEEDS_KEYBOARD_INTERRUPT and signal.getsignal(signal.SIGINT) == signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return int(handler(argv[1:] if subcommand in SUBCOMMANDS else argv))
    except HelpRequested:
        return _print_help(subcommand)


def _print_version() -> int:
    from toc_stream.cli.arguments import print_warning
    from toc_stream.system import PURE_PYTHON_WARNING, describe_build, is_compiled

    print(describe_build(), flush=True)
    if not is_compiled():
        print_warning(PURE_PYTHON_WARNING)
    return 0


def _print_help(subcommand: str) -> int:
    from toc_stream.cli.help_text import get_help_text

    print(get_help_text(subcommand), end="", flush=True)
    return 0
