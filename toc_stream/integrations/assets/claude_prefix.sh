#!/bin/bash -p
# Written by `toc install`, which replaces this file. hooks/register.js makes it CLAUDE_CODE_SHELL_PREFIX
# during a Bash call. Above, -p keeps BASH_ENV and exported functions out of this script.
toc_program=toc
toc_config_home=${XDG_CONFIG_HOME:-$HOME/.config}
toc_cache_home=${XDG_CACHE_HOME:-$HOME/.cache}

# Sets toc_runner to the argv that Claude Code would use, without toc, to run the shell line $1.
toc_select_runner() {
    local prefix=$CLAUDE_CODE_SHELL_PREFIX
    if [[ $prefix == *' -'* ]]; then
        # Claude Code treats the text before the last " -" as the program's path, and the rest as shell code.
        eval "toc_runner=(\"\${prefix% -*}\" -${prefix##* -})"
    elif [[ $prefix ]]; then
        toc_runner=("$prefix")
    elif [[ ! -f /dev/fd/1 && $1 != *'pwd -P'* ]]; then
        # A concurrent hook, which Claude Code runs with sh; or an MCP server, which bash will exec.
        [[ $CLAUDE_PID && $CLAUDE_PROJECT_DIR ]] && toc_runner=(/bin/sh -c) || toc_runner=("$BASH" -c)
    elif [[ ${SHELL##*/} == *bash* || ${SHELL##*/} == *zsh* ]] && [[ -x $SHELL ]]; then
        toc_runner=("$SHELL" -c)
    else
        toc_runner=("$BASH" -c)
    fi
}

# Succeeds if stdout has at most 256 bytes, and no setting could change those or move the cache.
toc_is_output_tiny() {
    local LC_ALL=C text=
    [[ $toc_config_home == /* && $toc_cache_home == /* ]] || return
    IFS= read -rd '' text <"$toc_config_home/toc/config.toml"
    [[ $text == *redact* || $text == *max_* || $text == *cache_dir* ]] && return 1
    [[ $TOC_REDACT$TOC_MAX_BYTES$TOC_MAX_LINES$TOC_CACHE_DIR ]] && return 1
    # `read` fails at the end of the file. If it cannot read the file, as on macOS, `text` is empty.
    [[ ! -s /dev/fd/1 ]] || { ! IFS= read -rd '' -n 257 text && [[ $text ]]; } </dev/fd/1
}

# Empties the history of each command whose words all occur in $1, so that a later failure is
# not compared with one from before this success. store/previous_runs.py writes the index.
toc_clear_history() {
    local directory words word
    for directory in "$toc_cache_home/toc/v1" "${TMPDIR:-/tmp}/toc-$EUID/v1"; do
        [[ -O $directory ]] && while read -ra words; do
            for word in "${words[@]:1}"; do
                [[ $1 == *"$word"* ]] || continue 2
            done
            [[ ${words[0]} != */* && -s $directory/${words[0]} ]] && : >"$directory/${words[0]}"
        done <"$directory/${CLAUDE_CODE_SESSION_ID:0:8}.commands1"
    done
}

toc_run_hook() {
    unset "${!PYTHON@}" # PYTHONPATH and PYTHONHOME would change what toc imports.
    "$toc_program" hook "$@"
}

# Runs the shell line $1 exactly once. Claude Code has already checked its permissions.
toc_run_line() {
    unset CLAUDE_CODE_SHELL_PREFIX
    [[ ${__TOC_USER_PREFIX+set} ]] && export CLAUDE_CODE_SHELL_PREFIX=$__TOC_USER_PREFIX
    unset __TOC_USER_PREFIX
    toc_select_runner "$1"

    # Only the Bash tool writes to an empty regular file. Any other stdout is streamed, so skip compression.
    if [[ ! -f /dev/fd/1 || -s /dev/fd/1 || $1 != *eval*' && pwd -P >| '* ]]; then
        exec "${toc_runner[@]}" "$@"
    fi

    # Discard this shell's own messages, such as "Killed" or "command not found".
    exec 29>&2 2>/dev/null
    "${toc_runner[@]}" "$@" 2>&29 29>&-
    toc_status=$?
    if ((toc_status == 0)) && toc_is_output_tiny; then
        toc_clear_history "${1#*eval}"
    else
        toc_run_hook claude-prefix "$toc_status" "$1" </dev/null
    fi
    exit "$toc_status"
}

# The last statement, so that a truncated copy fails the plugin's probe.
case $1 in
--probe) echo ok ;;
--mcp) toc_run_hook claude-mcp ;;
*) toc_run_line "$@" ;;
esac
