"""The commands that compress: `toc`, which reads a stream or files, and `toc run`, which runs a command."""

from __future__ import annotations

import os

from toc_stream.cli import SUBCOMMANDS
from toc_stream.cli.arguments import (
    EXIT_BROKEN_PIPE,
    EXIT_FAILURE,
    EXIT_INTERRUPTED,
    HelpRequested,
    UsageError,
    parse_arguments,
    print_os_error,
    print_warning,
    reject_options,
)
from toc_stream.cli.files import (
    STDIN,
    STDOUT,
    OutputTarget,
    Printer,
    is_interactive,
    is_regular_file,
    is_single_stream,
    open_input,
    open_output,
)
from toc_stream.model.validators import suggest_spelling
from toc_stream.process.progress_notes import create_note_callbacks
from toc_stream.process.pump import Pump, install_signal_handlers, pump_until_signal, schedule_forced_exit
from toc_stream.system import system
from toc_stream.system.hosts import detect_host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from io import FileIO

    from toc_stream.options import Options


def _parse_options(argv: list[str]) -> tuple[Options, list[str]]:
    options, operands = parse_arguments(argv)
    has_chart = options.chart is None and not options.output and is_interactive(STDOUT, options)
    return options.replace(chart=True) if has_chart else options, operands


def run_filter(argv: list[str]) -> int:
    """`toc` without a subcommand: compress one stream, or delegate to follow mode or batch input."""
    options, operands = _parse_options(argv)
    if operands:
        raise UsageError(_format_operand_error(operands[0]))
    reject_options(options, ("timeout", "pty", "shell"), "belongs to toc run")
    if not options.input and os.isatty(STDIN):
        raise HelpRequested
    if is_single_stream(options) and options.scheduler is None:
        with open_input(options) as source:
            if options.follow:
                from toc_stream.cli.follow import follow_stream

                return follow_stream(source, open_output(options), options)
            if not options.input or _is_small_uncompressed(source):
                return _compress_stream(source, open_output(options), options)
    if options.follow:
        from toc_stream.cli.follow import follow_files

        return follow_files(open_output(options), options)
    from toc_stream.cli.batch import digest_inputs

    return digest_inputs(options)


def run_command(argv: list[str]) -> int:
    """`toc run`: run a command, compress its output, and return its exit status."""
    from toc_stream.process.command import CommandRunner, CommandStartError, add_command_option

    options, operands = _parse_options(argv)
    if not operands:
        raise UsageError("no command to run (usage: toc run [options] -- CMD [ARG...])")
    reject_options(options, ("input", "exit_code"), "does not apply to toc run")
    output = open_output(options)
    command = CommandRunner(operands, options)

    def forward_signal(signal_number: int) -> None:
        command.stop(signal_number)
        schedule_forced_exit(128 + signal_number, wait_for_cleanup=command.wait)

    install_signal_handlers(forward_signal)
    try:
        command.start(system.ChildProcess, system.get_startup_environment(), use_watchdog=True)
    except CommandStartError as error:
        print_warning(str(error))
        return error.exit_code
    # The command is now running, so later imports overlap with it instead of delaying it.
    options = add_command_option(options, operands)
    if host := detect_host():
        options = host.apply_limits(options).replace(
            conversation=options.conversation or host.get_conversation()
        )
    try:
        with _create_printer(output, options) as printer:
            exit_code = command.relay_output(printer.feed, printer.tick_callbacks)
            printer.finish(exit_code, command.stop_reason)
    except BrokenPipeError:
        return EXIT_BROKEN_PIPE if command.is_aborted else command.exit_code
    except OSError as error:
        print_os_error(error)
        return EXIT_FAILURE if command.is_aborted else command.exit_code or EXIT_FAILURE
    if command.timed_out:
        print_warning(command.stop_reason)
    if command.is_interrupted and command.exit_code == EXIT_INTERRUPTED:
        system.exit_with_sigint()
    return command.exit_code


def _is_small_uncompressed(file: FileIO) -> bool:
    """Always true for a pipe, because reading its magic bytes would consume them."""
    from toc_stream.sources import MAGIC_BYTES, detect_compression_format
    from toc_stream.sources.files import LARGE_FILE_BYTES

    if not (is_regular_file(file) and file.seekable()):
        return True
    offset = file.tell()
    magic_bytes = file.read(MAGIC_BYTES)
    file.seek(offset)
    return os.fstat(file.fileno()).st_size < LARGE_FILE_BYTES and not detect_compression_format(magic_bytes)


def _compress_stream(source: FileIO, output: OutputTarget, options: Options) -> int:
    with _create_printer(output, options) as printer:
        pump = Pump(system.DescriptorReader(source.fileno()), printer.feed, printer.tick_callbacks)
        status = pump_until_signal(pump, has_writer=not is_regular_file(source))
        printer.finish()
    return status


def _create_printer(output: OutputTarget, options: Options) -> Printer:
    if options.follow:
        from toc_stream.cli.follow import FollowPrinter

        return FollowPrinter(output, options, output.check_broken_pipe)
    from toc_stream.api import Compressor

    compressor = Compressor(options, write=output.write)
    tick_callbacks = [*create_note_callbacks(compressor, options), output.check_broken_pipe]
    return Printer(compressor, output, options, tick_callbacks)


def _format_operand_error(operand: str) -> str:
    if operand in SUBCOMMANDS:
        return f"{operand} must come first: toc {operand} [options]"
    if os.path.isfile(operand):
        return f"to read a file, write --input {operand}"
    hint = suggest_spelling(operand, list(SUBCOMMANDS)) or f" (to run a command, write toc run -- {operand})"
    return f"unknown subcommand {operand!r}{hint}"
