"""Decoding, atomic writes, and the rules for output files."""

import errno
import gzip
import lzma
import os

import pytest

from cged import InputError
from cged.formats.files import (
    decode_text,
    read_lines,
    stream_lines,
    write_file_atomically,
    write_lines,
)
from cged.formats.output_files import check_output_path, choose_format, write_output

BOOK, TALL = "我昨天买了一个书。", "他比我很高。"
SUFFIXES = {"text": (), "csv": (".csv",)}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("谢谢".encode("gbk"), "a is garbled or not Chinese"),
        ("안녕하세요. 저는 학생입니다.".encode("cp949"), "a is garbled or not Chinese"),
        ("我昨天買了一個書.".encode("cp949"), "a is garbled or not Chinese"),
        (f"{BOOK}\n".encode() + TALL.encode("gbk"), "a:2: not valid utf-8"),
        (f"{TALL}\n".encode("gbk") * 20 + f"{BOOK}好".encode(), "a is garbled"),
        (f"{BOOK}\n".encode() + b"\xff", "a:2: not valid utf-8"),
    ],
    ids=["short gbk", "korean", "cp949", "mixed", "mostly gbk", "stray byte"],
)
def test_decode_text_refuses_garbled_text(data, message):
    with pytest.raises(InputError, match=f"{message}.*--encoding"):
        decode_text(data, "a")


@pytest.mark.parametrize(
    ("text", "encoding"), [("谢谢", "gbk"), ("我昨天買了一個書.", "cp949"), ("嘅", "big5hkscs")]
)
def test_decode_text_with_encoding(text, encoding):
    assert decode_text(text.encode(encoding), "a", encoding).lines == [text]


@pytest.mark.parametrize("text", ["wǒ hěn hǎo", "perché", "1, correct", "😀", ""])
def test_decode_text_accepts_utf8_without_chinese(text):
    assert decode_text(text.encode(), "a").lines == [text]


def test_decode_text_reports_rare_invalid_byte(caplog):
    lines = decode_text(f"{BOOK}\n".encode() * 500 + b"\xff" + TALL.encode(), "a").lines
    assert lines[-2:] == [BOOK, f"\ufffd{TALL}"]
    assert "a:501: invalid bytes" in caplog.text


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        (b"%PDF-1.4\n1 0 obj\n", None, "not text but application/pdf"),
        (b"{\\rtf1\\ansi \\'ce\\'d2}", None, "not text but application/rtf"),
        (b"ab\0\0\0\1\2\0c", None, "not text but application/octet-stream"),
        (b"a", "rot13", "unknown encoding 'rot13'"),
    ],
)
def test_decode_text_names_other_formats(data, encoding, message):
    with pytest.raises(InputError, match=message):
        decode_text(data, "a", encoding)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("xz", lzma)])
def test_read_lines_decompresses(tmp_path, suffix, module):
    (path := tmp_path / f"a.txt.{suffix}").write_bytes(module.compress(f"{BOOK}\n{TALL}".encode()))
    assert read_lines(path) == list(stream_lines(path)) == [BOOK, TALL]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="is damaged"):
        read_lines(path)


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16"])
def test_stream_lines_across_blocks(write, monkeypatch, encoding):
    monkeypatch.setattr("cged.formats.files._BLOCK_BYTES", 64)
    lines = [BOOK, "", TALL] * 9
    assert list(stream_lines(write("a.txt", "\r\n".join(lines), encoding))) == lines


def test_write_lines_keeps_old_file_on_error(write):
    def fail():
        yield "new"
        raise InputError("stop")

    path = write("out.txt", "old")
    with pytest.raises(InputError):
        write_lines(path, fail())
    assert [(p.name, p.read_text()) for p in path.parent.iterdir()] == [("out.txt", "old")]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o777])
def test_write_lines_keeps_mode(write, mode):
    (path := write("out.txt", "old")).chmod(mode)
    write_lines(path, ["new"])
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new\n", mode)


def test_write_file_atomically_names_output(tmp_path):
    path = tmp_path / "out.txt"
    with pytest.raises(OSError, match=r"full: '.*/out\.txt'"), write_file_atomically(path):
        raise OSError(errno.ENOSPC, "full")


@pytest.mark.parametrize(
    ("requested", "output", "expected"),
    [
        (None, None, "text"),
        (None, "a.CSV", "csv"),
        ("csv", "a.txt", "csv"),
        (None, "a.hyp", "text"),
    ],
)
def test_choose_format(requested, output, expected):
    assert choose_format(requested, output, SUFFIXES) == expected


@pytest.mark.parametrize(
    ("requested", "output"), [("text", "a.csv"), (None, "a.pdf"), ("csv", "a.json"), ("xml", None)]
)
def test_choose_format_refuses_mismatch(requested, output):
    with pytest.raises(InputError, match="format"):
        choose_format(requested, output, SUFFIXES)


def test_check_output_path_protects_foreign_file(write):
    path = write("essay.txt", BOOK)
    with pytest.raises(InputError, match=r"essay\.txt exists.*--force"):
        check_output_path(path)
    check_output_path(path, force=True)
    write_output(path, [TALL])
    check_output_path(path)
    path.write_text("edited by its owner")
    with pytest.raises(InputError, match="--force"):
        check_output_path(path)


def test_check_output_path_protects_linked_input(write, tmp_path):
    os.link(source := write("pairs.jsonl", ""), tmp_path / "linked")
    check_output_path(tmp_path / "new", [source, None])
    with pytest.raises(InputError, match="linked is also an input"):
        check_output_path(tmp_path / "linked", [source], force=True)
