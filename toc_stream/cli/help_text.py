"""The text of --help."""

from __future__ import annotations

SHARED_OPTIONS_HELP = """\
Compression:
  --mode MODE           diagnostic (default), aggressive, ultra, agentic, generic or lossless
  --generic             the same as --mode generic: no format detection
  --max-bytes N         a hard cap on the output; errors are kept first
  --max-lines N         the same, in lines
  --answer-bytes N      a file, diff, listing or other answer passes whole up to this size (28000)
  --target-bytes N      the budget for a longer one (12288); a build or log gets 9500 unless this is raised
  --context N           lines on each side of an error (8 when following; a digest chooses its own)
  --keep RE             also keep lines that match; may be repeated
  --encoding NAME       of the input (utf-8; a byte-order mark overrides it)

Comparing:
  --baseline FILE|ID    say what changed against that run: a passing build, or yesterday's log
  --conversation NAME   compare a report with the last run of its command under this name

Output:
  -o, --output FILE     write there instead of to standard output
  --format FORMAT       text (default) or ndjson
  --full FILE           also save an exact copy of the input
  --no-cache            keep no original for toc show
  --redact              mask credentials in the output too, not only in what toc stores
  --no-redact           mask them nowhere
  --stats               report sizes and the quality score on standard error
  -q, --quiet           no notes on standard error during a long run, and no live panel
"""

MAIN_HELP = f"""\
Compress terminal and tool output for LLM agents, and keep the evidence of what failed.

Usage:
  COMMAND 2>&1 | toc [options]        print a digest when the input ends
  COMMAND 2>&1 | toc-stream [options] print as things happen, then a summary (toc --follow)
  toc run [options] -- CMD [ARG...]   run a command, compress its output, exit with its status
  toc show ID [options]               the original behind a digest
  toc stats [--json]                  savings so far
  toc install HOST | uninstall HOST   set up an agent host
  toc doctor                          check toc, and each host that it is set up in
  toc hook HOST | toc mcp             what the hosts call

Input:
  -i, --input PATH      a file, folder, glob, archive or URL; repeat it for one digest of them all
  --jobs N              processes for large inputs (one for each core)
  --download-timeout S  give up on a URL after S seconds without data (60)
  --scheduler ADDRESS   read the inputs on this Dask cluster
  --since TIME          only a log's lines from TIME on, which is written as in the log, or as 03:12
  --until TIME          only its lines up to the end of TIME
  --command 'CMD ARGS'  the command that wrote the input, as a hint
  --exit-code N         its exit status
  --folder FOLDER       where it ran, if not here

{SHARED_OPTIONS_HELP}
Following:
  -f, --follow          print as things happen; with --input, follow the files as they grow
  --refresh SECONDS     emit a snapshot this often, when something has changed
  --summary-file FILE   keep the latest snapshot in this file

  -h, --help            this text; toc SUBCOMMAND --help has more
  -V, --version

Flags override TOC_* variables, which override ~/.config/toc/config.toml. Each key of that file is a flag
too: cache_days is --cache-days N, and strip_ansi is --strip-ansi or --no-strip-ansi.
"""

RUN_HELP = f"""\
Usage: toc run [options] -- CMD [ARG...]
       toc run [options] --shell 'LINE'

Run a command, compress its standard output and error together, and exit with its status.

Running:
  --shell 'LINE'        run a shell line instead of a command
  --timeout SECONDS     stop the command, print the digest so far and exit with 124
  --pty                 give the command a terminal
  -f, --follow          print as things happen; --refresh and --summary-file then apply (toc --help)

{SHARED_OPTIONS_HELP}"""

SHOW_HELP = """\
Usage: toc show ID [--lines A-B] [--grep RE] [--errors] [--finding TEXT] [--since TIME] [--until TIME]
       toc show ID --record VALUE
       toc show ID --path

Print the original behind a digest, exact but for masked credentials, or parts of it with their line numbers.

  --lines A-B           these lines; also A, A- and several ranges with commas
  --grep RE             lines that match a Python regular expression; (?i) ignores case
  --errors              errors, with their stack traces and diagnostics
  --finding TEXT        whole errors and warnings whose test, code, file or message contains TEXT
  --since TIME          a log's lines from TIME on, which is written as in the log, or as 03:12
  --until TIME          a log's lines up to the end of TIME
  --context N           lines on each side of what --grep, --errors or --finding finds (0)
  --record VALUE        the JSON or YAML record with this key or value, in full; the filters apply to it
  --path                the name of the file that holds the original
  --answer-bytes N      where a part stops, and names the next one (28000)
  --redact              mask credentials, if the original was stored with them
  --cache-dir FOLDER    look there, if the run was given one

Filters that are given together narrow each other.
For a digest of several sources, ID lists them, and ID:SOURCE stands for one.
"""

STATS_HELP = """\
Usage: toc stats [--days N] [--json]

Show the savings so far, by program, by host and by day.

  --days N              only today and the N-1 days before it
  --json                the same figures as JSON
"""

INSTALL_HELP = """\
Usage: toc install HOST [--project] [--dry-run]
       toc uninstall HOST [--project] [--dry-run]

Set up an agent host to use toc, or undo that. Installing again upgrades what an earlier version set up.
HOST is claude, gemini, copilot, opencode, pi, codex, hermes or dsh.

  --project             for the project in this folder, instead of for the user
  --dry-run             show what would change, and change nothing
"""

DOCTOR_HELP = """\
Usage: toc doctor

Say which build is running, whether the configuration and the cache work, and whether each host's adapter is
in place, current and able to run. Each problem comes with its remedy, and makes the exit status 1.
"""

HOOK_HELP = """\
Usage: toc hook HOST

Answer one call of a host's hook: read its JSON on standard input, and write the reply.
"""

MCP_HELP = """\
Usage: toc mcp

Serve the Model Context Protocol on standard input and output. Needs the extra toc-stream[mcp].
"""

HELP_PAGES = {"run": RUN_HELP, "show": SHOW_HELP, "stats": STATS_HELP, "hook": HOOK_HELP, "mcp": MCP_HELP}
HELP_PAGES |= {"install": INSTALL_HELP, "uninstall": INSTALL_HELP, "doctor": DOCTOR_HELP}


def get_help_text(subcommand: str) -> str:
    return HELP_PAGES.get(subcommand, MAIN_HELP)
