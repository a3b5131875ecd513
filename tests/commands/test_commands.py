"""Every built-in command, on output captured from the tool or written from its documented layout."""

import re
from pathlib import Path

import pytest

from toc_stream import Compressor, compress, get_stats

FIXTURES = {path.stem: path for path in (Path(__file__).parents[1] / "fixtures/commands").glob("*/*.txt")}

# Fixture: the command line, the text to keep, and the text to remove. If that is [], nothing may change.
CASES = {
    "git-status": (
        "git status",
        ["On branch main", "src/atlas/export/views.py -> src/atlas/export/pages.py", "todo.txt", "logo.png"],
        ["(use "],
    ),
    "git-status-rebase": (
        "git -C atlas status",
        ["rebasing branch 'topic/zoom-2'", "both modified: src/atlas/tiles/limits.py", "rebase --continue"],
        ["git restore"],
    ),
    "git-diff": ("git diff HEAD", ["+RETRIES = 0", "new mode 100755", "Binary files"], []),
    "git-log": (
        "git log --decorate",
        ["(HEAD -> main) 2026-03-30 10:00 Dev: Add zoom level 30", "BREAKING CHANGE", "Start the atlas"],
        ["Author:"],
    ),
    "git-log-patch": ("git log -p -n 9", ["+ZOOM_30 = 30", "+ZOOM_28 = 28", "Fix error: tile"], ["Date:"]),
    "git-log-stat": ("git log --stat -n 16", ["src/atlas/tiles/limits.py | 1 +", "level 15"], ["Date:"]),
    "git-diff-stat": ("git diff --stat", ["src/atlas/tiles/views.py | 9 -", "149 files changed"], ["  |"]),
    "wc": ("find src -type f | xargs wc -l", ["39 src/atlas/tiles/limits.py", " total", "more rows"], ["  "]),
    "git-branch": ("git branch -avv", ["* main ", "[origin/main]", "topic/zoom-3"], ["   "]),
    "git-stash": ("git stash list", ["try a flag"], []),
    "git-tag": ("git tag", ["v0.3.0"], []),
    "git-remote": ("git remote -v", ["../origin.git (push)"], []),
    "git-clone": ("git clone --progress origin.git copy", ["Cloning into 'copy'"], ["objects"]),
    "git-fetch": ("git fetch --progress", ["main -> origin/main"], ["objects"]),
    "git-push": ("git push --progress", ["To ../origin.git", "main -> main"], ["objects"]),
    "docker-ps": ("sudo docker container ls -a", ["Exited (137) 4 minutes ago  -  atlas-worker-1"], ["   "]),
    "docker-images": ("docker images", ["atlas/api  2.4  77af4d6b9913  19 hours ago  1.09GB"], ["   "]),
    "docker-system-df": ("docker system df", ["Local Volumes  3  1  22.7GB  19.3GB (85%)"], ["   "]),
    "docker-build": (
        "docker build .",
        ["[failed: python build_tiles.py", "FileNotFoundError", "ERROR: failed to solve"],
        ["sha256:"],
    ),
    "docker-logs": ("docker logs api", ["ERROR pool exhausted after 30s"], ["tile 518 "]),
    "kubectl-get": ("kubectl -n maps get pods", ["0/1  CrashLoopBackOff  14 (2m ago)"], ["   "]),
    "npm-install": ("npm install", ["added 18 packages"], None),
    "pnpm-install": ("pnpm add rimraf@3 chalk@4", ["+ chalk 4.1.2", "added 18, done"], ["+++"]),
    "yarn-install": ("yarn add rimraf@3 chalk@4", ["chalk@npm:4.1.2", "Done in"], ["Completed"]),
    "pip-install": ("python3 -m pip install flask", ["Successfully installed", "flask-3.1.3"], ["━"]),
    "pip-install-missing": ("pip install flask==0.0.99", ["No matching distribution found"], []),
    "uv-pip-install": ("uv pip install flask", ["+ flask==3.1.3"], []),
    "cargo-install": (
        "cargo install --path .",
        ["Installed package `gauge", "to your PATH"],
        ["    Finished"],
    ),
    "apt-get-install": (
        "sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y cloc",
        ["newly installed", "cloc dnsmasq-base", "unpacked ×"],
        ["Preparing to", "Get:"],
    ),
    "ps": ("ps u", ["rebuild-index --all", "api.py 18474", "35 like tile-worker --shard"], ["shard 20 "]),
    "top": ("top -b -n1", ["load average: 0.53", "100.0 0.0 0:01.65 sha1sum"], ["   "]),
    "du": ("du -ah src", ["2.9M src/atlas/tiles/world.bin", "M src\n", "more rows"], ["accounts/cache.py"]),
    "df": ("df -h", ["tmpfs 24G 0 24G 0% /dev/shm"], ["  "]),
    "ls-l": ("ls -la", ["field notes.txt", "owner=root", "drwxr-xr-x"], ["root root"]),
    "ls-R": ("ls -R src", ["test_limits.py"], []),
    "ls-lR": ("ls -lR src", ["src/atlas/routes/tests:", " 3000000 ", "world.bin"], ["  "]),
    "find": ("find src -type f", ["src/atlas/tiles/backends/: ", "world.bin"], ["backends/cache.py"]),
    "grep": ("grep -rn 'raise ' src", ['tiles/cache.py:8:raise ValueError("error: no tiles key")'], ["  "]),
    "rg": (
        "rg -n -C1 'raise ' src",
        ["tiles/views.py:\n7-    if key is None:\n8:        raise"],
        ["views.py-7-"],
    ),
    "tokei": ("tokei", ["Python 144 1326 894 0 432", "Total 146"], ["━"]),
    "cloc": ("cloc src", ["Python 49 147 49 275", "SUM: 49"], ["---"]),
    "systemctl-status": (
        "systemctl status tiles",
        ["Active: failed", "Address already in use"],
        ["     Loaded"],
    ),
    "systemctl": ("systemctl", ["tiles.service loaded failed failed", "4 loaded units"], ["Reflects"]),
    "free": ("free -h", ["Mem: 23Gi", "available"], ["  "]),
    "lscpu": ("lscpu", ["Architecture: x86_64", "CPU(s): 2", "Mitigation"], ["Meltdown"]),
    "uname": ("uname -srm", ["Linux"], []),
    "uptime": ("uptime", ["load average"], []),
    "hostnamectl": ("hostnamectl", ["Operating System: Debian GNU/Linux 12"], ["  "]),
    "journalctl": ("journalctl -u tiles", ["Failed with result 'oom-kill'"], ["tile 518 "]),
    "lsof": ("lsof -nP -p 1", ["127.0.0.1:18474 (LISTEN)", "/usr/bin/python3.11"], ["libc.so"]),
    "ip-addr": ("ip addr show lo", ["inet 127.0.0.1/8", "mtu 65536"], ["valid_lft"]),
    "dig": ("dig maps.example", ["status: NOERROR", "maps.example. 0 IN A 192.0.2.7"], ["global options"]),
    "ss": ("ss -ltnp", ['127.0.0.1:18471 0.0.0.0:* users:(("python3",pid=23136'], ["  "]),
    "ping": ("ping -c 60 127.0.0.1", ["60 received, 0% packet loss", "replies ×60"], ["icmp_seq"]),
    "curl-v": ("curl -v 127.0.0.1", ["503 Service", "Retry-After: 120", '{"detail": "slow'], ["Dload"]),
    "curl-i": ("curl -i 127.0.0.1", ["503 Service", "Retry-After: 120", '{"detail": "slow'], ["Dload"]),
    "curl-progress": ("curl -O 127.0.0.1", ["curl: (18) transfer closed", "33 878k"], ["Dload"]),
    "shell-errors": ("gti status", ["command not found", "Permission denied", "No such file"], []),
}
# These fixtures pass whole by default. Their cases describe the overview, which `answer_bytes` forces.
ANSWER_BYTES = {
    **dict.fromkeys(["git-log", "git-log-patch", "git-log-stat", "wc", "du", "grep", "lsof"], 3_000),
    **dict.fromkeys(["ps", "find", "lscpu"], 2_200),
}
# The parsers that are not the rule of a command.
GENERAL_PARSERS = ("generic", "log", "text", "rows", "diagnostics")


def read_fixture(name):
    return FIXTURES[name].read_bytes().decode()


def get_limits(name):
    return {"answer_bytes": ANSWER_BYTES[name]} if name in ANSWER_BYTES else {}


def test_every_fixture_is_a_case():
    assert FIXTURES.keys() == CASES.keys()


@pytest.mark.parametrize("is_named", [True, False], ids=["named", "piped"])
@pytest.mark.parametrize("name", CASES)
def test_facts_survive_and_a_second_pass_changes_nothing(name, is_named):
    command, facts, noise = CASES[name]
    settings = get_limits(name) | ({"command": command} if is_named else {})
    original = read_fixture(name)
    compressor = Compressor(**settings)
    compressor.feed(original)
    result = compressor.finish()
    assert not compressor.stats.problems
    assert len(result.encode()) <= len(original.encode())
    flat = " ".join(result.split())
    assert [
        fact for fact in facts if fact not in result and (is_named or " ".join(fact.split()) not in flat)
    ] == []
    assert compress(result, **settings) == result
    if is_named and noise:
        assert [text for text in noise if text in result] == []
    elif noise == []:
        assert result == original


@pytest.mark.parametrize("is_named", [True, False], ids=["named", "piped"])
@pytest.mark.parametrize("name", ANSWER_BYTES)
def test_under_the_default_limit_every_word_survives(name, is_named):
    settings = {"command": CASES[name][0]} if is_named else {}
    result = compress(read_fixture(name), **settings)
    paths_and_words = re.findall(r"[\w.]+", read_fixture(name))
    assert [word for word in paths_and_words if word not in result] == []
    assert compress(result, **settings) == result


def test_a_long_log_with_patches_keeps_those_of_its_newest_commits():
    result = compress(read_fixture("git-log-patch") * 9, command="git log -p")
    assert all(f"+ZOOM_{level} = {level}" in result for level in range(22, 31))
    assert "Date:" not in result


def test_the_overview_of_a_search_has_no_context_separators():
    result = compress(read_fixture("rg"), command=CASES["rg"][0], answer_bytes=3_000)
    assert "tiles/backends/cache.py:\n7-    if key is None:\n8:        raise" in result
    assert "\n--\n" not in result


def test_a_recursive_listing_states_its_constant_columns_once():
    result = compress(read_fixture("ls-lR"), command=CASES["ls-lR"][0])
    assert "owner=root, group=root, month=Jan" in result
    assert "3000000 world.bin" in result


@pytest.mark.parametrize("name", ["git-status", "git-log", "ps", "find", "grep", "du", "apt-get-install"])
def test_windows_line_ends_give_the_same_lines(name):
    def compress_to_lines(text):
        return [line for line in compress(text, **get_limits(name)).splitlines() if "toc show" not in line]

    assert compress_to_lines(read_fixture(name).replace("\n", "\r\n")) == compress_to_lines(
        read_fixture(name)
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ps", "shard 20 "),
        ("du", "accounts/cache.py"),
        ("ping", "icmp_seq=31 "),
        ("git-status", "git restore"),
    ],
)
def test_keep_outranks_a_rule(name, expected):
    assert expected not in compress(read_fixture(name), **get_limits(name))
    assert expected in compress(read_fixture(name), keep=[expected], **get_limits(name))


@pytest.mark.parametrize("name", [name for name, (_, _, noise) in CASES.items() if noise])
def test_an_error_after_a_commands_output_is_kept(name):
    error = "bash: line 1: deploy: command not found"
    for limits in ({}, get_limits(name)):
        assert error in compress(f"{read_fixture(name)}{error}\n", command=CASES[name][0], **limits)


def test_the_step_before_an_error_is_shown():
    steps = "".join(f"Collecting part{number}\n" for number in range(300))
    result = compress(steps + "Collecting lxml\n  error: subprocess-exited-with-error\n")
    assert "collected ×301" in result
    assert "Collecting lxml\n  error: subprocess-exited-with-error" in result


def get_parser_name(compress_to_lines, **settings):
    """Return the parser of `lines`, which are repeated until they are too long to pass whole."""
    text = "".join(f"{line}\n" for line in compress_to_lines)
    return get_stats(text * (20_000 // len(text)), answer_bytes=2_000, **settings).summarizer


@pytest.mark.parametrize(
    "line",
    [
        "10:00:{n:02} worker started job {n}",
        "2026-03-09T10:00:{n:02}.123Z:{n}: tick",
        "app.log:{n}:2026-03-09 10:00:{n:02} INFO tick",
        "src/app.py:{n}: error: Name 'x{n}' is not defined",
        "src/app.c:{n}:7: warning: unused variable",
        "1595037{n:03} worker started",
        "a1b2c3{n:02} INFO request done",
        "{n}\tplain value",
        "https://maps.example/tiles/{n}",
        "tests/a.py::case_{n} done [ 50%]",
        "ok",
    ],
)
def test_lookalikes_are_not_claimed(line):
    assert get_parser_name([line.format(n=n) for n in range(60)]) in GENERAL_PARSERS


def test_a_log_that_merely_contains_an_install_is_not_claimed():
    log = ["Worker information", "$ pip install flask", *read_fixture("pip-install").splitlines()]
    assert get_parser_name(log) in GENERAL_PARSERS
    assert get_parser_name(log[2:]) not in GENERAL_PARSERS


def test_another_language_takes_the_generic_path():
    status = ["Sur la branche main", "Fichiers non suivis:", '  (utilisez "git add <fichier>...")', "\ta.txt"]
    assert get_parser_name(status, command="git status") in GENERAL_PARSERS


@pytest.mark.parametrize(
    ("next_step", "is_heading_shown"),
    [("", True), ("Building wheels for collected packages: tiles\n", False)],
)
def test_a_failed_step_keeps_the_counted_line_that_it_is_nested_in(next_step, is_heading_shown):
    text = "".join(
        f"Collecting atlas{n}==1.{n}\n  Downloading atlas{n}-1.{n}.tar.gz (64 kB)\n" for n in range(80)
    )
    text += f"{next_step}  Preparing metadata: started\n  error: subprocess-exited-with-error\n"
    output = compress(text, command="pip install -r requirements.txt", exit_code=1, cache=False)
    assert ("Collecting atlas79==1.79" in output) == is_heading_shown
    assert "Collecting atlas78" not in output
