"""The inputs that --input accepts, and how it reports unreadable ones."""

import bz2
import gzip
import http.server
import lzma
import os
import random
import threading
from functools import partial

import fsspec
import pytest
from digest.logs import mask_recall_id
from fsspec.compression import compr
from process.harness import build_toc_argv, run_toc
from sources.source_files import (
    COMMON_ERROR,
    FATAL_ERROR,
    build_pod_log,
    build_pod_logs,
    build_tar,
    build_zip,
    write_files,
)

from toc_stream import InputError, compress, digest_files
from toc_stream.sources.files import list_files
from toc_stream.sources.unpacking import MAX_NESTING_DEPTH, Unpacker

LOG = build_pod_log(COMMON_ERROR, FATAL_ERROR, routine_count=600)


def compress_zstd(data):
    import io

    compressed = io.BytesIO()
    with compr["zstd"](compressed, mode="wb") as file:
        file.write(data)
    return compressed.getvalue()


def get_digest_text(*inputs, **settings):
    return mask_recall_id(digest_files(inputs, **settings).text)


@pytest.mark.parametrize("encode", [bytes, gzip.compress, bz2.compress, lzma.compress, compress_zstd])
def test_one_file_gives_what_its_text_gives_through_a_pipe(tmp_path, encode):
    (tmp_path / "log").write_bytes(encode(LOG))
    result = run_toc("--input", tmp_path / "log")
    assert (mask_recall_id(result.stdout.decode()), result.stderr) == (mask_recall_id(compress(LOG)), b"")
    assert get_digest_text(tmp_path / "log") == get_digest_text(tmp_path) == mask_recall_id(compress(LOG))


def test_a_small_plain_file_imports_no_batch_module(tmp_path):
    (tmp_path / "log").write_bytes(LOG)
    program = build_toc_argv("import atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))")
    loaded = run_toc("--input", tmp_path / "log", program=program).stderr.decode().split()
    assert "toc_stream.engine.digest_strategy" in loaded
    assert not {"fsspec", "multiprocessing", "toc_stream.batch"} & set(loaded)


def test_every_way_of_giving_the_same_sources_gives_one_digest(tmp_path):
    logs = build_pod_logs(12)
    directory = write_files(tmp_path / "logs", logs)
    write_files(directory, {".git/index": FATAL_ERROR.encode(), ".hidden": FATAL_ERROR.encode()})
    write_files(
        tmp_path, {"all.zip": build_zip(logs), "all.tgz": build_tar(logs, "gz"), "all.tar": build_tar(logs)}
    )
    fsspec.filesystem("memory").pipe({f"/{tmp_path.name}/{name}": data for name, data in logs.items()})
    expected = get_digest_text(directory)
    assert "[only in pod-0007.log]" in expected
    for inputs in (
        [directory / name for name in logs],
        [directory / "pod-*.log", directory / "pod-0003.log"],
        [directory.as_uri()],
        [f"memory://{tmp_path.name}"],
        [f"memory://{tmp_path.name}/*.log"],
        *([tmp_path / name] for name in ("all.zip", "all.tgz", "all.tar")),
    ):
        assert get_digest_text(*inputs) == expected, inputs
    flags = [word for name in logs for word in ("-i", name)]
    assert mask_recall_id(run_toc(*flags, cwd=directory).stdout.decode()) == expected


def test_an_existing_path_is_not_a_glob(tmp_path):
    directory = write_files(
        tmp_path / "run [1]", {"a[1].log": build_pod_log(FATAL_ERROR), "a1.log": build_pod_log(COMMON_ERROR)}
    )
    assert FATAL_ERROR.encode() in run_toc("-i", "a[1].log", cwd=directory).stdout
    assert b"[only in a[1].log]" in run_toc("-i", "*.log", cwd=directory).stdout


def test_a_web_server_that_sends_no_ranges(tmp_path):
    write_files(tmp_path, {"all.zip": build_zip(build_pod_logs(12))})
    handler = type("Quiet", (http.server.SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            base_url = f"http://127.0.0.1:{server.server_port}"
            result = run_toc(
                "-i", f"{base_url}/all.zip?signature=opensesame", "--cache-dir", tmp_path / "cache"
            )
            urls = [f"{base_url}/all.zip?signature=opensesame", f"{base_url}/all.zip"]
            digest_files(urls, cache_dir=tmp_path / "cache")
            missing = run_toc("-i", f"{base_url}/none.log?signature=opensesame")
        finally:
            server.shutdown()
    assert result.stdout.decode() == digest_files(tmp_path / "all.zip", cache=False).text
    assert (missing.returncode, missing.stderr.count(b"\n")) == (2, 1)
    cache_content = b"".join(path.read_bytes() for path in (tmp_path / "cache").rglob("*.*"))
    assert b"all.zip" in cache_content and b"opensesame" not in cache_content + missing.stderr


def test_archives_nest_and_their_names_are_only_text(tmp_path):
    inner = build_tar(
        [
            ("../../up.log", build_pod_log(FATAL_ERROR)),
            ("a.log", build_pod_log()),
            ("a.log", build_pod_log(COMMON_ERROR)),
        ],
        "xz",
    )
    members = {
        "in.txz": inner,
        "in.zip": build_zip({"x\x1b[2J\n.gz": gzip.compress(build_pod_log("ERROR no disk"))}),
    }
    directory = write_files(tmp_path / "a" / "b", {"all.zip": build_zip(members)})
    text = run_toc("-i", "all.zip", cwd=directory).stdout.decode()
    for name in ("in.txz/../../up.log", "in.txz/a.log#2", "in.zip/x\\x1b[2J\\n.gz"):
        assert f"[only in {name}]" in text
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["all.zip"]


def test_unreadable_files_are_listed_and_the_others_are_read(tmp_path):
    truncated = gzip.compress(
        build_pod_log(routine_count=3000).replace(b"\n", b"\n" + FATAL_ERROR.encode() + b"\n", 1)
    )[:-300]
    unreadable = {
        "core": bytes(range(256)) * 9,
        "cut.gz": truncated,
        "torn.zip": build_zip(build_pod_logs(3))[:200],
    }
    write_files(tmp_path, unreadable | {"good.log": build_pod_log(COMMON_ERROR)})
    (tmp_path / "link").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    result = run_toc("-i", tmp_path)
    text = result.stdout.decode()
    [unread] = [row for row in text.splitlines() if row.startswith("[not read: ")]
    for message in (
        "core (binary)",
        "cut.gz after line ",
        "link (",
        "pipe (not a regular file)",
        "torn.zip (",
    ):
        assert message in unread
    assert (result.returncode, COMMON_ERROR in text, FATAL_ERROR in text) == (0, True, True)
    assert [row.split()[1] for row in result.stderr.decode().splitlines()] == ["cut.gz", "link", "torn.zip"]


def test_a_single_damaged_file_gives_a_partial_digest_a_warning_and_status_1(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(LOG)[:-20])
    result = run_toc("-i", tmp_path / "log.gz")
    assert FATAL_ERROR.encode() in result.stdout and result.returncode == 1
    assert result.stderr.startswith(b"toc: log.gz could not be read after line ")


def test_nesting_is_limited(tmp_path):
    content = build_pod_log(FATAL_ERROR)
    for _ in range(MAX_NESTING_DEPTH + 1):
        content = gzip.compress(content)
    text = get_digest_text(
        write_files(tmp_path, {"deep.gz": content, "good.log": build_pod_log(COMMON_ERROR)})
    )
    assert text.count("packed more than 6 layers deep") == 1
    assert "FATAL" not in text and COMMON_ERROR in text


@pytest.mark.parametrize("build_archive", [build_zip, build_tar])
@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"limit_bytes": 300_000}, "unpacks to more than 300,000 bytes"),
        ({"max_members": 1}, "more than 1 members"),
    ],
)
def test_unpacking_stops_at_a_limit(tmp_path, build_archive, limit, message):
    members = {"first": b"fine\n", "second": b"again\n" * 200_000, "third": FATAL_ERROR.encode()}
    [file] = list_files([str(write_files(tmp_path, {"archive": build_archive(members)}))])
    results = [
        (source.member, b"".join(source.iter_chunks())[:5], source.error_message)
        for source in Unpacker(file, **limit)
    ]
    assert [(member, error) for member, _, error in results] == [("first", ""), ("second", message)]
    assert results[0][1] == b"fine\n"


@pytest.mark.parametrize("input_spec", ["missing.log", "*.none", "empty", "nowhere://x", "memory://no/such"])
def test_an_input_that_names_nothing_is_an_error(tmp_path, input_spec):
    write_files(tmp_path, {"good.log": LOG})
    (tmp_path / "empty").mkdir()
    result = run_toc("-i", "good.log", "-i", input_spec, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (2, b"", 1)
    assert input_spec.encode() in result.stderr
    with pytest.raises(InputError):
        digest_files(input_spec if "://" in input_spec else tmp_path / input_spec)


def test_the_output_is_never_one_of_the_inputs(tmp_path):
    write_files(tmp_path, build_pod_logs(8))
    for _ in range(2):
        assert run_toc("-i", ".", "-o", "digest.txt", cwd=tmp_path).returncode == 0
    assert "in 8 of 8 sources" in (tmp_path / "digest.txt").read_text()
    assert (
        run_toc("-i", "pod-0001.log", "-i", "pod-0002.log", "-o", "pod-0002.log", cwd=tmp_path).returncode
        == 2
    )
    assert (tmp_path / "pod-0002.log").read_bytes() == build_pod_log(COMMON_ERROR)


@pytest.mark.parametrize(
    "compressed",
    [gzip.compress(LOG), gzip.compress(b"a\n"), build_zip({"a": LOG}), build_tar({"a": LOG})],
    ids=len,
)
def test_compressed_standard_input_passes_through_with_a_hint(compressed):
    result = run_toc(input=compressed)
    assert result.stdout == compressed and b"toc --input FILE" in result.stderr


def test_windows_encodings_and_line_endings_give_the_same_lines(tmp_path):
    text = build_pod_log(COMMON_ERROR).decode()
    contents = {
        "a": text.encode(),
        "b": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "c": text.encode("utf-16"),
    }
    assert f"{COMMON_ERROR} [×3]" in get_digest_text(write_files(tmp_path, contents))


def test_an_empty_archive_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no file to read in none"):
        digest_files(write_files(tmp_path, {"none.zip": build_zip({})}))


def test_the_common_directory_is_removed_from_zip_member_names(tmp_path):
    members = {"run/7/api/a.log": b"ERROR no route\n", "run/7/b.log": b"ERROR disk full\n"}
    (tmp_path / "logs.zip").write_bytes(build_zip(members))
    found = digest_files([tmp_path / "logs.zip"]).findings
    assert {finding.source for finding in found} == {"api/a.log", "b.log"}


@pytest.mark.parametrize(
    "encode",
    [bytes, lambda log: build_tar({"inner": log}), lambda log: build_zip({"inner": log})[:-30] + log],
    ids=["text", "tar", "damaged"],
)
def test_a_large_file_that_is_only_called_a_zip_is_read_once(tmp_path, request, encode):
    write_files(
        tmp_path,
        {
            "a.zip": encode(LOG + b"\n" + random.Random(0).randbytes(50_000).hex().encode() + b"\n"),
            "b.log": b"fine\n",
        },
    )
    expected = get_digest_text(tmp_path, threshold_bytes=0)
    request.getfixturevalue("small_limits")
    assert get_digest_text(tmp_path, threshold_bytes=0) == expected


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("*", ["a.log", "b.log"]),
        ("**/*.log", ["a.log", "b.log"]),
        (".e*", [".env"]),
        (".git/*.log", ["c.log"]),
    ],
)
def test_a_glob_matches_hidden_names_only_where_it_asks_for_them(tmp_path, monkeypatch, pattern, names):
    directory = write_files(
        tmp_path / ".work[1]", dict.fromkeys(["a.log", "b.log", ".env", ".git/c.log"], LOG)
    )
    monkeypatch.chdir(directory)
    assert [file.name for file in list_files([pattern])] == names
