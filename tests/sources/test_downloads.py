"""HTTP inputs, against loopback servers that each test starts."""

import base64
import gzip
import json
import os
import socket
import struct
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from digest.logs import mask_recall_id
from process.harness import build_toc_argv, run_toc
from sources.source_files import COMMON_ERROR, FATAL_ERROR, SMALL_LIMITS_TOC, build_pod_log, build_zip

from toc_stream import InputError, compress, digest_files

LOG = build_pod_log(FATAL_ERROR, routine_count=600)
OTHER_LOG = build_pod_log(COMMON_ERROR, routine_count=500)
SIGNED_TARGET = "/a%2Fb/%7Elog?sig=opensesame%2B%3d%2F&range=[1]&scope=a::b&user=a@b"


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        self.server.respond(self)

    do_HEAD = do_GET

    def send_body(self, body, headers=None, status=200):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} if headers is None else headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def start_server(monkeypatch):
    """Return a function that starts a server, which calls `respond(handler)` for each request."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ExitStack() as stack:

        def start_http_server(respond):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler))
            server.respond, server.requests = respond, []
            server.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            return server

        yield start_http_server


def send_log(handler):
    handler.send_body(LOG)


def read_cache(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*.*"))


def test_a_download_has_no_total_timeout(start_server):
    server = start_server(send_log)
    accelerated_clock = "import time; time.monotonic = lambda: time.perf_counter() * 1e9"
    result = run_toc("-i", server.url, program=build_toc_argv(accelerated_clock))
    assert mask_recall_id(result.stdout.decode()) == mask_recall_id(compress(LOG))


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        pytest.param(LOG, {"Content-Length": len(LOG) + 1}, id="content length"),
        pytest.param(FATAL_ERROR.encode(), {"Content-Length": 999}, id="short body"),
        pytest.param(gzip.compress(LOG)[:-8], {"Content-Length": len(LOG)}, id="gzip"),
        pytest.param(b"%x\r\n%b\r\n" % (len(LOG), LOG), {"Transfer-Encoding": "chunked"}, id="last chunk"),
        pytest.param(
            b"%x\r\n%b" % (len(LOG) + 1, LOG), {"Transfer-Encoding": "chunked"}, id="inside a chunk"
        ),
    ],
)
def test_a_truncated_body_gives_a_partial_digest(start_server, body, headers):
    server = start_server(lambda handler: handler.send_body(body, headers))
    result = run_toc("-i", f"{server.url}/log")
    assert FATAL_ERROR.encode() in result.stdout and result.returncode == 1
    assert b"stopped before the end: the connection closed" in result.stdout.splitlines()[-1]
    assert result.stderr.startswith(b"toc: log could not be read after line ")
    assert "[not read: a after line " in digest_files([f"{server.url}/a", f"{server.url}/b"]).text


def test_a_connection_reset_gives_a_partial_digest(start_server, tmp_path):
    full_copy = tmp_path / "full"
    os.mkfifo(full_copy)

    def reset_after_first_read(handler):
        if handler.command == "HEAD":
            return handler.send_body(b"", {})
        handler.send_body(LOG, {})
        with full_copy.open("rb") as fifo:  # It opens when toc has received data.
            handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(handler.connection.detach())
            return fifo.read()

    result = run_toc("-i", start_server(reset_after_first_read).url, "--full", full_copy)
    assert b"stopped before the end: Connection reset" in result.stdout.splitlines()[-1]


def test_an_idle_download_times_out_with_a_partial_digest(start_server):
    def send_partial_body(handler):
        handler.send_body(LOG, {"Content-Length": len(LOG) + 1})
        handler.rfile.read()  # It returns when the client disconnects.

    server = start_server(send_partial_body)
    for timeout in (0.2, 2, 20):  # On a loaded machine, a short timeout may expire before the body is sent.
        result = run_toc("-i", server.url, "--download-timeout", str(timeout))
        if FATAL_ERROR.encode() in result.stdout:
            break
    assert FATAL_ERROR.encode() in result.stdout
    assert f"stopped before the end: no data received for {timeout}s".encode() in result.stdout


def test_a_server_that_never_responds_is_an_error(start_server):
    server = start_server(lambda handler: handler.rfile.read())
    with pytest.raises(InputError, match=r"no data received for 0\.05s"):
        digest_files(server.url, download_timeout=0.05)


def test_a_signed_url_is_sent_unchanged_also_after_a_redirect(start_server):
    def respond(handler):
        if handler.path == "/redirect":
            handler.send_body(b"", {"Location": SIGNED_TARGET}, 302)
        else:
            is_valid = (handler.command, handler.path) == ("GET", SIGNED_TARGET)
            handler.send_body(LOG * is_valid, status=200 if is_valid else 403)

    server = start_server(respond)
    for target in (SIGNED_TARGET, "/redirect"):
        assert FATAL_ERROR in digest_files(server.url + target).text


def test_a_password_is_sent_to_its_origin_only(start_server):
    other_server = start_server(send_log)
    locations = {"/first": "/second", "/second": f"{other_server.url}/log"}
    server = start_server(lambda handler: handler.send_body(b"", {"Location": locations[handler.path]}, 302))
    assert FATAL_ERROR in digest_files(server.url.replace("//", "//user:p%40ss@") + "/first").text
    expected = "Basic " + base64.b64encode(b"user:p@ss").decode()
    assert {headers["Authorization"] for _, headers in server.requests} == {expected}
    assert {headers["Authorization"] for _, headers in other_server.requests} == {None}


@pytest.mark.parametrize("chain", ["", "simplecache::"])
def test_the_proxy_variables_are_honored(start_server, chain):
    server, proxy = start_server(lambda handler: handler.send_body(OTHER_LOG)), start_server(send_log)
    url, environment = f"{server.url}/log?sig=%7E%2F", os.environ | {"HTTP_PROXY": proxy.url}
    assert FATAL_ERROR.encode() in run_toc("-i", chain + url, env=environment).stdout
    assert {path for path, _ in proxy.requests} == {url} and not server.requests
    assert (
        COMMON_ERROR.encode()
        in run_toc("-i", chain + url, env=environment | {"NO_PROXY": "127.0.0.1"}).stdout
    )


def test_urls_that_differ_in_their_query_are_never_confused(start_server, tmp_path):
    server = start_server(lambda handler: handler.send_body(LOG if "job=1" in handler.path else OTHER_LOG))
    urls = [f"{server.url}/log?job={number}&sig=opensesame" for number in (1, 2)]
    result = digest_files(urls, cache_dir=tmp_path)
    assert "[only in log]" in result.text and "[only in log#2]" in result.text
    assert result.text.endswith("; original not kept]\n") and result.stats.recall_id is None
    result = digest_files([*urls, f"{server.url}/public"], cache_dir=tmp_path)
    assert result.text.endswith(":SOURCE, except URLs with a query or login]\n")
    assert run_toc("show", f"{result.stats.recall_id}:public", "--cache-dir", tmp_path).stdout == OTHER_LOG
    assert b"opensesame" not in read_cache(tmp_path)
    server.requests.clear()
    show_result = run_toc("show", f"{result.stats.recall_id}:log", "--cache-dir", tmp_path)
    assert (show_result.returncode, show_result.stdout, server.requests) == (2, b"", [])
    assert b"query was not stored" in show_result.stderr
    recall_id = digest_files(urls, redact=False).stats.recall_id
    assert [run_toc("show", f"{recall_id}:{name}").stdout for name in ("log", "log#2")] == [LOG, OTHER_LOG]


def test_a_large_download_with_a_query_is_copied_to_the_cache(start_server):
    server = start_server(lambda handler: handler.send_body(LOG if "?" in handler.path else OTHER_LOG))
    digest = run_toc("-i", f"{server.url}/log?job=1", program=SMALL_LIMITS_TOC).stdout.decode()
    assert run_toc("show", digest.rpartition("toc show ")[2][:8]).stdout == LOG


@pytest.mark.parametrize("chain", ["simplecache::", "zip://*.log::simplecache::"])
def test_the_secrets_of_a_chained_url_are_not_stored(start_server, tmp_path, chain):
    server = start_server(lambda handler: handler.send_body(build_zip({"a.log": LOG, "b.log": OTHER_LOG})))
    url = server.url.replace("//", "//user:opensesame@") + "/logs.zip?sig=opensesame&scope=a::b"
    result = run_toc("-i", chain + url, "-i", f"{server.url}/public.zip", "--cache-dir", tmp_path)
    assert FATAL_ERROR.encode() in result.stdout and b"logs.zip" in read_cache(tmp_path)
    assert b"opensesame" not in read_cache(tmp_path) + result.stdout + result.stderr


def test_version_1_references_open_unless_the_url_returns_another_page(start_server, tmp_path):
    server = start_server(lambda handler: handler.send_body(LOG, {"Content-Length": len(LOG), "ETag": '"1"'}))
    (tmp_path / "local").write_bytes(OTHER_LOG)
    rows = [
        ("local", str(tmp_path / "local"), "", len(OTHER_LOG), str((tmp_path / "local").stat().st_mtime_ns)),
        ("same", f"{server.url}/same", f"{server.url}/same", len(LOG), '"1"'),
        ("other", f"{server.url}/other", f"{server.url}/other", len(LOG), '"2"'),
    ]
    files = [dict(zip(("name", "path", "url", "size", "version"), row, strict=True)) for row in rows]
    (tmp_path / "v1").mkdir()
    references = {"version": 1, "encoding": "utf-8", "files": files}
    (tmp_path / "v1" / "0123abcd.references").write_text(json.dumps(references))
    results = [run_toc("show", f"0123abcd:{file['name']}", "--cache-dir", tmp_path) for file in files]
    assert [(result.returncode, result.stdout) for result in results] == [(0, OTHER_LOG), (0, LOG), (2, b"")]
