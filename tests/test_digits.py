import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import mshadowpy as ms

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "digits.py"


def test_the_example_learns_as_numpy_does_and_reloads_its_weights(tmp_path):
    path = tmp_path / "weights.bin"
    command = [sys.executable, EXAMPLE, "--steps", "100", "--hidden", "30", "--weights", path]
    environment = os.environ | {"PYTHONPATH": str(Path(ms.__file__).parents[1])}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    on_numpy, on_tensors, reloaded = map(float, re.findall(r"accuracy ([\d.]+)%", done.stdout))
    assert reloaded == on_tensors > 90
    assert abs(on_tensors - on_numpy) < 1
    data = path.read_bytes()
    assert struct.unpack_from("<2i", data) == (64, 30)
    assert len(data) == 4 * (6 + 64 * 30 + 30 + 30 * 10 + 10)
