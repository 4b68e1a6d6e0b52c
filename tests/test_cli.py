import contextlib
import itertools
import os
import pty
import struct
import subprocess
import sys

import numpy as np
import pytest
from formats.support import assert_same, dump, load, mx_dense, mx_file, ramp, read

from mshadowpy._formats.contents import values_of
from mshadowpy._formats.registry import FORMATS
from mshadowpy.cli import main

COMMAND = [sys.executable, "-m", "mshadowpy"]
W, B = ramp((2, 3)), ramp((3,), "int64")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds model.params; gives the status, the output and the errors."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.params").write_bytes(dump("mxnet", {"w": W, "b": B}))

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


def test_info_lists_names_shapes_dtypes_and_sizes(run):
    assert run("info model.params") == (
        0,
        "mxnet: 2 arrays, 48 bytes\n"
        "name  shape   dtype    bytes\n"
        "w     (2, 3)  float32     24\n"
        "b     (3,)    int64       24\n",
        "",
    )


def test_control_characters_never_reach_the_terminal(run, tmp_path):
    nasty = "\x1b[2J\r\x9b\u202e"
    (tmp_path / "a").write_bytes(dump("safetensors", {nasty: W}, {nasty: nasty}))
    (tmp_path / "b").write_bytes(mx_file([mx_dense(W)], [b"\x9b\xff"]))
    (tmp_path / "c").write_bytes(mx_file([mx_dense(W)] * 2, [nasty.encode()] * 2))
    for name, escaped in (("a", r"\x1b[2J\r\x9b\u202e"), ("b", r"\udc9b\udcff"), ("c", r"\x1b[2J")):
        printed = "".join(run(f"info {name}")[1:])
        assert escaped in printed
        assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize(("source", "target"), list(itertools.product(FORMATS, repeat=2)))
def test_converts_between_any_two_formats(run, tmp_path, source, target):
    array = ramp((2, 3), "f8").T
    (tmp_path / "in").write_bytes(dump(source, array))
    assert run(f"convert in out --to {target}")[0] == 0
    assert_same(values_of(load((tmp_path / "out").read_bytes(), target)), [array])


def test_names_and_metadata_are_kept_or_reported(run, tmp_path):
    (tmp_path / "in").write_bytes(dump("safetensors", {"w": W, "b": B}, {"step": "7"}))
    assert run("convert in out.safetensors") == (0, "", "")
    assert read((tmp_path / "out.safetensors").read_bytes()).metadata == {"step": "7"}
    status, _, errors = run("convert in out.nd4j")
    assert status == 0 and "left out: the metadata" in errors and "left out: the names" in errors
    assert_same(load((tmp_path / "out.nd4j").read_bytes()), [W, B])


def test_bytes_after_the_first_file_are_reported(run, tmp_path):
    (tmp_path / "in").write_bytes(dump("npy", W) * 2)
    assert "left out: whatever follows byte 152" in run("convert in out.npz")[2]


def test_only_chooses_arrays(run):
    assert run("convert model.params b.npy --only b")[0] == 0
    assert_same(np.load("b.npy"), B)


def test_raw_records_in_and_out(run, tmp_path):
    assert run("convert model.params raw --to mshadow --to-index-dtype int64")[0] == 0
    assert (tmp_path / "raw").read_bytes() == struct.pack("<2q", 2, 3) + W.tobytes() + struct.pack(
        "<q", 3
    ) + B.tobytes()
    assert run("convert raw back.nd --dtype float32,int64 --ranks 2,1 --index-dtype int64")[0] == 0
    assert_same(load((tmp_path / "back.nd").read_bytes()), [W, B])

    (tmp_path / "old").write_bytes((struct.pack("<2I", 3, 2) + W.tobytes()) * 3)
    assert run("info old --dtype float32 --ranks 2 --index-dtype uint32 --reversed-shape")[1].count("(2, 3)") == 3
    assert "groups of 2, found 3" in run("info old --dtype float32 --ranks 2,2")[2]


def test_does_not_overwrite_unasked_and_can_convert_in_place(run, tmp_path):
    path = tmp_path / "model.params"
    before = path.read_bytes()
    status, _, errors = run("convert model.params model.params --to npz")
    assert (status, path.read_bytes()) == (1, before) and "--force" in errors
    assert run("convert model.params model.params --to npz --force")[0] == 0
    assert_same(load(path.read_bytes(), "npz"), {"w": W, "b": B})


def test_a_damaged_archive_is_not_given_new_checksums(run, tmp_path):
    data = bytearray(dump("npz", [ramp((100_000,))]))
    data[200_000] ^= 1
    (tmp_path / "in").write_bytes(data)
    status, _, errors = run("convert in out.npz")
    assert status == 1 and "CRC" in errors


@pytest.mark.parametrize(
    ("line", "expected", "message"),
    [
        ("", 2, "required"),
        ("convert model.params out.txt", 2, "--to"),
        ("info model.params --dtype float32", 2, "both --dtype and --ranks"),
        ("info model.params --dtype str --ranks 1", 2, "got 'str'"),
        ("info model.params --dtype int8 --ranks -1", 2, "ranks from 0"),
        ("info model.params --dtype int8,int8 --ranks 1,1,1", 2, "lists 2 records"),
        ("info model.params --from npy --ranks 1", 2, "do not apply"),
        ("info absent", 1, "absent: No such file"),
        ("info .", 1, "Is a directory"),
        ("info model.params --from npy", 1, "model.params: npy, byte 0: expected"),
        ("convert model.params absent/out.npz", 1, "absent/out.npz: No such file"),
        ("convert model.params out.npy", 1, "one array, not 2; choose one with --only"),
        ("convert model.params out.npy --only x", 1, "no array is named 'x'"),
        ("convert model.params out --to nd4j-json-buffer", 1, "cannot hold dtype"),
    ],
)
def test_failures_give_a_status_and_a_reason_and_leave_no_file(run, line, expected, message):
    status, output, errors = run(line)
    assert (status, output) == (expected, "") and message in errors
    assert os.listdir() == ["model.params"]


def test_works_in_a_pipeline():
    source = dump("npz", {"w": W})
    result = subprocess.run([*COMMAND, "convert", "-", "-", "--to", "mxnet"], input=source, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, dump("mxnet", {"w": W}), b"")


def test_a_closed_pipe_ends_it_quietly(run):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, "info", "model.params"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_terminal_gets_a_progress_bar_and_no_binary(run):
    screen, terminal = pty.openpty()
    for arguments, status in ((["out.npz"], 0), (["-", "--to", "npz"], 2)):
        command = [*COMMAND, "convert", "model.params", *arguments]
        assert subprocess.run(command, stdout=terminal, stderr=terminal).returncode == status
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"#] 100% of 48 bytes" in shown and b"is a terminal" in shown
