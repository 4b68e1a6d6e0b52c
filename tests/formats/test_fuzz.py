import subprocess
import sys

import pytest
from formats.fuzz import SAMPLES
from formats.support import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
@pytest.mark.parametrize("sample", SAMPLES)
def test_cut_and_mutated_files_load_or_raise_format_error(sample):
    command = [sys.executable, "-m", "formats.fuzz", sample]
    result = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
