"""Outputs far over the budget: what is notable stays, and everything else is counted."""

import re

import pytest

from toc_stream import Compressor, compress

BUDGET = 12_288


def format_pod_table(count, outliers):
    rows = [("NAME", "READY", "STATUS", "RESTARTS", "AGE")]
    rows += [(f"api-{n:05}", *outliers.get(n, ("1/1", "Running", "0")), f"{n % 50}d") for n in range(count)]
    return "".join("{:<14}{:<8}{:<20}{:<11}{}\n".format(*row) for row in rows)


def test_unusual_rows_stay_wherever_they_are():
    outliers = {4_000: ("0/1", "CrashLoopBackOff", "7"), 8_998: ("1/2", "Running", "0")}
    result = compress(format_pod_table(9_000, outliers))
    assert "api-04000  0/1  CrashLoopBackOff  7" in result
    assert "api-08998  1/2  Running" in result
    assert len(result) <= BUDGET
    assert len(re.findall("^api-", result, re.M)) + int(re.search(r"\[(\d+) more rows", result)[1]) == 9_000


def test_a_burst_of_unusual_rows_does_not_hide_the_outlier():
    outliers = dict.fromkeys(range(8_000), ("0/1", "Evicted", "0")) | {7_990: ("0/1", "OOMKilled", "0")}
    result = compress(format_pod_table(8_000, outliers))
    assert "api-07990" in result
    assert "of them unusual" in result
    assert len(result) <= 28_000


def test_a_full_disk_stays():
    rows = [f"/dev/sd{n:<6} 10G  2G  8G  {100 if n == 1700 else n % 60}% /mnt/v{n}\n" for n in range(2_000)]
    assert "100% /mnt/v1700" in compress("Filesystem    Size Used Avail Use% Mounted on\n" + "".join(rows))


def test_an_unknown_table_keeps_its_rare_value():
    rows = [f"job-{n:<8}{'sideways' if n == 2_500 else 'nominal':<12}eu\n" for n in range(3_000)]
    assert "job-2500  sideways" in compress("JOB         MOOD        ZONE\n" + "".join(rows))


def test_each_table_of_an_output_has_its_own_header():
    services = "NAME      TYPE        PORT(S)\napi       ClusterIP   80/TCP\n"
    result = compress(format_pod_table(3_000, {}) + "\n" + services)
    assert "NAME  TYPE  PORT(S)\napi  ClusterIP  80/TCP" in result


def test_the_busiest_process_and_the_zombie_stay():
    row = "app {:>8} {:>4}  0.1 2920 1816 ? {} 05:47 0:00 {}\n".format
    rows = [row(n, "0.0", "S", f"worker {n}") for n in range(5_000)]
    rows[4_500:4_502] = row(77, "98.2", "R", "reindex"), row(78, "0.0", "Z", "[sh] <defunct>")
    result = compress("USER    PID %CPU %MEM  VSZ  RSS TTY STAT START TIME COMMAND\n" + "".join(rows))
    assert "77 98.2 R reindex" in result
    assert "78 0.0 Z [sh] <defunct>" in result


def test_du_keeps_the_total_and_compares_units():
    sizes = ["900K"] * 9_000
    sizes[8_000] = "1,5G"
    result = compress("".join(f"{size}\t./d{n}\n" for n, size in enumerate(sizes)) + "9.2G\t.\n")
    assert "1,5G ./d8000\n" in result
    assert "9.2G .\n" in result


@pytest.mark.parametrize("directory_count", [3, 200, 9_000])
def test_every_path_is_shown_or_counted(directory_count):
    paths = [f"./top{n % directory_count % 7}/dir{n % directory_count}/file{n}.py" for n in range(18_000)]
    result = compress("\n".join(sorted(paths)) + "\n")
    counted = sum(map(int, re.findall(r"\[\+(\d+) ", result)))
    assert counted + result.count(".py") == len(paths)
    assert "[…" not in result
    assert len(result) <= BUDGET


@pytest.mark.parametrize("answer_bytes", [28_000, 4_000], ids=["whole", "overview"])
def test_an_error_among_paths_stays_whole_and_names_with_spaces_are_quoted(answer_bytes):
    paths = [f"./docs/page{n}.md" for n in range(400)]
    paths[200:202] = "find: './secret': Permission denied", "./docs/last page.md"
    paths[100] = "./docs/read me.md"
    result = compress("\n".join(paths) + "\n", answer_bytes=answer_bytes)
    assert "find: './secret': Permission denied\n" in result
    assert '"read me.md"' in result
    assert "last page.md" in result


def test_a_status_keeps_changes_and_conflicts_before_untracked_files():
    status = "On branch main\nYou have unmerged paths.\n\nUnmerged paths:\n\tboth modified:   src/app.py\n\n"
    status += "Changes not staged for commit:\n" + "".join(f"\tmodified:   src/m{n}.py\n" for n in range(600))
    status += "\nUntracked files:\n" + "".join(f"\tbuild/o{n}.o\n" for n in range(20_000))
    result = compress(status)
    assert "both modified (1):\n  src/app.py" in result
    assert all(f" m{n}.py" in result for n in range(600))
    assert "paths (20000):" in result
    assert len(result) <= BUDGET


def test_a_long_log_counts_its_older_commits_and_reads_no_message_as_an_error():
    commit = (
        "commit {:040x}\nAuthor: Dev <d@example.com>\nDate:   Mon Mar 9 10:00:00 2026 +0000\n\n    {}\n\n"
    )
    compressor = Compressor()
    compressor.feed("".join(commit.format(n, f"error: case {n} failed") for n in range(2_000)))
    result = compressor.finish()
    assert result.count(" Dev: ") + int(re.search(r"\[\+(\d+) commits", result)[1]) == 2_000
    assert "--errors" not in result
    assert len(result) <= BUDGET


@pytest.mark.parametrize("after", range(6))
def test_an_error_stays_wherever_it_interrupts_a_log(after):
    lines = [
        "commit " + "a" * 40,
        "Author: Dev <d@example.com>",
        "Date:   2026-03-09",
        "",
        "    Tidy",
        "",
    ] * 2_000
    lines.insert(9_000 + after, "fatal: bad object 4f2a")
    assert "fatal: bad object 4f2a" in compress("\n".join(lines))


def test_one_file_with_many_matches_leaves_budget_for_the_others():
    words = ["".join(chr(97 + int(digit)) for digit in str(n)) for n in range(3_000)]
    matches = [f"src/big.py:{n + 1}:    fetch({word})" for n, word in enumerate(words)]
    result = compress("\n".join([*matches, "src/net-2-io.py:9:def fetch(url):"]) + "\n")
    assert "src/net-2-io.py:9:def fetch(url):" in result
    assert "[3001 matching lines in 2 files]" in result
    assert len(result) <= BUDGET


def test_matches_that_differ_only_in_numbers_keep_their_ends():
    result = compress("".join(f"t/test_a.py:{n}:    check({n * 3})\n" for n in range(1, 2_000)))
    assert "1:check(3)\n[+1997 more]\n1999:check(5997)" in result


def test_a_snapshot_changes_nothing():
    text = "".join(f"./a{n % 90}/b{n}/c.py\n" for n in range(6_000))
    compressor = Compressor(cache=False)
    compressor.feed(text[:70_000])
    compressor.snapshot()
    compressor.feed(text[70_000:])
    assert compressor.finish() == compress(text, cache=False)


@pytest.mark.parametrize(("count", "answer_bytes"), [(900, 5_000), (9_000, 28_000)])
def test_a_long_table_keeps_its_last_rows(count, answer_bytes):
    rows = [f"-rw-r--r-- 1 dev dev 120 Jan  2 10:00 report-{n}.txt\n" for n in range(count)]
    output = compress("total 4\n" + "".join(rows), command="ls -ltr", answer_bytes=answer_bytes)
    assert all(f"report-{n}.txt\n" in output for n in (0, count - 10, count - 1))


def test_du_of_bare_names_is_recognised_by_its_units():
    output = compress("".join(f"{'3.1G' if n == 400 else '12K'}\tlib{n}\n" for n in range(3_000)))
    assert "3.1G lib400" in output
    assert "the largest by size shown" in output


def test_a_table_with_constant_columns_is_not_compacted_again():
    rows = "".join(f"root {n} 0.0 0.0 2 1 ? S 06:29 0:00 job{n}\n" for n in range(3))
    first_pass = compress(f"U PID % % Z S Y T T T COMMAND\n{rows}r  6 0 0 2", command="ps")
    assert "[all rows: " in first_pass
    assert compress(first_pass, command="ps") == first_pass


def test_a_long_diffstat_has_totals_by_directory_and_the_largest_changes():
    sizes = {f"src/part{n % 3}/file_with_a_long_name_{n}.py": 5_000 if n == 700 else 2 for n in range(1_500)}
    sizes |= {"src/{old => part0}/moved.py": 7, ".../deep/cut.py": 3}
    stat = "".join(f" {path:60} | {size:4} +-\n" for path, size in sizes.items())
    total = " 1503 files changed, 8000 insertions(+), 8 deletions(-)\n"
    out = compress(f"{stat} logo.png | Bin 0 -> 9 bytes\n{total}", command="git diff --stat")
    directories = ["./ 1 file, 0 lines", ".../deep/ 1 file, 3 lines", "src/part0/ 501 files, 1007 lines"]
    assert out.splitlines()[1:6] == [
        *directories,
        "src/part1/ 500 files, 5998 lines",
        "src/part2/ 500 files, 1000 lines",
    ]
    assert "[the largest changes]\n src/part1/file_with_a_long_name_700.py | 5000 +-\n" in out
    assert f"[+{1_503 - out.count(' | ')} files]\n{total}" in out


def test_a_diffstat_with_too_many_directories_counts_them_in_their_parents():
    stat = "".join(f" top{n % 2}/pkg{n // 4}/sub{n}/a.py | 2 +-\n" for n in range(10_000))
    out = compress(stat, command="git diff --stat")
    rows = [line.split() for line in out.splitlines() if line.endswith(" lines")]
    assert (sum(int(row[1]) for row in rows), sum(int(row[3]) for row in rows)) == (10_000, 20_000)


def test_a_search_with_long_matches_fills_the_budget_with_them():
    matches = [f"src/f{n // 30}.py:{n}:{' '.join([chr(97 + n % 26) * 7] * 20)}\n" for n in range(3_000)]
    out = compress("".join(matches), command="grep -rn x src")
    assert out.count("aaaaaaa") + out.count("eeeeeee") > 0 and len(out) > 10_000


def test_irregular_matches_do_not_end_a_search():
    def format_matches(file):
        return "".join(f"src/{file}.py:{n}:raise Error({n} * width)\n" for n in range(1, 1_001))

    irregular_matches = (
        "".join(f"bar.raw:{n}:\r{n} of 40 done\x1b[1A\n" for n in range(40))
        + "Binary file a.pyc matches\n" * 30
    )
    out = compress(format_matches("a") + irregular_matches + format_matches("b"), command="grep -rn o .")
    assert "\nsrc/b.py:\n" in out and "; also in 30 binary files]" in out and "more error" not in out


def test_counts_and_tests_are_not_called_matching_lines():
    counts = "".join(f"lib/part{n % 9}/module_{n}.py:{n % 40}\n" for n in range(3_000))
    out = compress(counts, command="grep -rc import lib")
    assert "matching line" not in out and "module_1.py:1" in out
    tests = "".join(f"tests/test_{n // 50}.py::test_case_{n}\n" for n in range(3_000))
    assert "[3000 tests in 60 files]" in compress(tests, command="pytest --collect-only -q")


def test_a_row_with_a_further_cell_after_a_tab_is_counted():
    rows = [f"R100\told/{n}.py\tnew/{n}.py" if n % 20 == 19 else f"M\tsrc/{n * 7}.py" for n in range(4_000)]
    out = compress("".join(f"{row}\n" for row in rows), command="git diff --name-status")
    assert out.startswith("[4000 rows;") and "M ×3800, R100 ×200" in out
