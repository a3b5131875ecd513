"""The location and expiry of cache files, and the caveats for an incomplete original."""

import errno
import os
import shutil
import time
from pathlib import Path

import pytest
from recall.originals import list_cache_files, list_content_files, set_age, store_original

from toc_stream import Compressor, compress
from toc_stream.store.cache import MAX_FILES_SWEPT_EVERY_RUN


@pytest.mark.parametrize("settings", [{}, {"cache": False}, {"mode": "lossless"}])
def test_a_run_that_stores_nothing_removes_what_has_expired(settings):
    old, recent = store_original(b"old"), store_original(b"recent")
    set_age(old, 7.1)
    set_age(recent, 6.9)
    assert compress("short\n", **settings) == "short\n"
    assert {path.name[:8] for path in list_cache_files()} == {recent}


def test_a_large_cache_is_swept_once_an_hour(monkeypatch):
    ids = [store_original(b"x") for _ in range(MAX_FILES_SWEPT_EVERY_RUN)]
    set_age(ids[0], 8)
    with monkeypatch.context() as patch:
        patch.setattr(os, "listdir", lambda _: pytest.fail("the cache directory was listed"))
        compress("short\n")
    assert len(list_content_files()) == len(ids)
    set_age("swept", 1.1 / 24)
    compress("short\n")
    assert {path.stem for path in list_content_files()} == set(ids[1:])


@pytest.mark.parametrize("flags", [[], ["--path"], ["--lines", "1"]])
def test_an_expired_original_is_not_shown_even_if_it_cannot_be_removed(run_show, monkeypatch, flags):
    recall_id = store_original(b"old\n")
    os.utime(list_content_files()[0], (time.time() - 8 * 86_400,) * 2)
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", lambda _: None)
        stdout, stderr = run_show(recall_id, *flags, status=2)
    assert (stdout, "kept for 7 days" in stderr, len(list_content_files())) == (b"", True, 1)
    run_show(recall_id, *flags, status=2)
    assert list_cache_files() == []


def test_the_lifetime_starts_when_the_input_ends(read_original):
    compressor = Compressor()
    recall_id = compressor.keep_original()
    compressor.feed(b"then a quiet fortnight")
    set_age(recall_id, 14)
    compressor.close()
    assert read_original(recall_id) == (b"then a quiet fortnight", [])


@pytest.mark.parametrize("flags", [[], ["--lines", "1-"], ["--path"]])
def test_a_truncated_original_is_reported(run_show, flags):
    recall_id = store_original(b"line\n" * 1000)
    os.truncate(list_content_files()[0], 2000)
    assert (
        run_show(recall_id, *flags)[1]
        == f"toc: {recall_id} is truncated: it ends after 2,000 of 5,000 bytes\n"
    )


@pytest.mark.parametrize("missing", [-1, -3])
def test_a_missing_part_is_reported(read_original, missing):
    recall_id = store_original(b"line\n" * 2000, recording_bytes=6400)
    part = sorted(list_content_files()[:-1], key=lambda path: int(path.name.split(".")[1]))[missing]
    part.unlink()
    assert f"ends after {int(part.name.split('.')[1]):,} of 10,000 bytes" in read_original(recall_id)[1][-1]


@pytest.fixture
def read_only_home(home, monkeypatch):
    """Simulate EROFS, because permissions do not restrict root. Return the fallback directory."""

    def create_directory(path, *arguments, mkdir=os.mkdir):
        if Path(path).is_relative_to(home):
            raise OSError(errno.EROFS, "Read-only file system", path)
        mkdir(path, *arguments)

    monkeypatch.setattr(os, "mkdir", create_directory)
    return Path(os.environ["TMPDIR"], f"toc-{os.geteuid()}")


def test_a_read_only_home_falls_back_to_a_private_temporary_directory(run_show, read_only_home):
    recall_id = store_original(b"sandboxed\n")
    path = read_only_home / "v1" / f"{recall_id}.log"
    assert run_show(recall_id) == (b"sandboxed\n", "")
    assert [item.stat().st_mode & 0o777 for item in (path, *path.parents[:2])] == [0o600, 0o700, 0o700]
    os.utime(path, (0, 0))
    compress("short\n")
    assert list(path.parent.iterdir()) == []


def test_an_explicit_cache_directory_has_no_fallback(home, read_only_home):
    compressor = Compressor(cache_dir=home / "chosen")
    assert (compressor.keep_original(), read_only_home.exists()) == (None, False)
    compressor.finish()
    assert "Read-only file system" in compressor.stats.problems[0]


@pytest.mark.parametrize("scenario", ["link", "another user"])
def test_a_temporary_directory_of_another_user_is_neither_written_nor_read(
    run_show, read_only_home, tmp_path, scenario
):
    recall_id = store_original(b"planted")
    with pytest.MonkeyPatch.context() as patch:
        if scenario == "link":
            read_only_home.symlink_to(shutil.move(read_only_home, tmp_path))
        else:
            other_uid = os.geteuid() + 1
            read_only_home.rename(read_only_home.with_name(f"toc-{other_uid}"))
            patch.setattr(os, "geteuid", lambda: other_uid)
        assert Compressor().keep_original() is None
        assert run_show(recall_id, status=2)[0] == b""
