import re
import runpy
from pathlib import Path

import mshadowpy as ms

TOOL = runpy.run_path(str(Path(__file__).resolve().parents[1] / "tools" / "write_reference.py"))


def test_the_page_is_current():
    assert TOOL["OUTPUT"].read_text("utf-8") == TOOL["page"](), "run python tools/write_reference.py"


def test_every_public_name_is_on_the_page():
    named = set(re.findall(r"`(?:\w+\.)*(\w+)", TOOL["page"]()))
    members = [name for cls in (ms.Tensor, ms.TensorContainer) for name in vars(cls) if not name.startswith("_")]
    assert {*ms.__all__, *ms.nn.__all__, *ms.linalg.__all__, *ms.fft.__all__, *members} - named == set()
