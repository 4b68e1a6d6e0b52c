"""The Python blocks of each page run, top to bottom."""

import re
import sys
import textwrap
import types
from pathlib import Path

import pytest

import mshadowpy as ms

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """Each page has assertions of its own. Blocks keep their line numbers, so a traceback points into the page."""
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    text, threads = page.read_text("utf-8"), ms.get_num_threads()
    try:
        for block in BLOCK.finditer(text):
            source = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
            exec(compile(source, page, "exec"), vars(module))
    finally:
        ms.set_num_threads(threads)
        vars(module).clear()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
