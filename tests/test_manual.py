"""Run the Python examples in the README and the manual."""

import re
import shutil

import pandas as pd
import pytest

from .support import PACKAGE_DIRECTORY, ROOT_DIRECTORY

PYTHON_BLOCK_REGEX = re.compile(r"```python\n(.*?)```", re.DOTALL)
EXAMPLES_BY_PAGE = {
    path.name: examples
    for path in [ROOT_DIRECTORY / "README.md", *sorted((ROOT_DIRECTORY / "doc").rglob("*.md"))]
    if (examples := PYTHON_BLOCK_REGEX.findall(path.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page_name", EXAMPLES_BY_PAGE)
def test_examples_run_in_order(page_name, tmp_path, monkeypatch, capsys):
    """The examples of a page share one namespace, use only top-level imports, and print output."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(PACKAGE_DIRECTORY / "datasets/synthetic-shop.csv", "shop.csv")
    sales = {"shop": ["A", "A", "B"], "receipt": [1, 1, 1], "product": ["tea", "milk", "tea"]}
    pd.DataFrame(sales).to_excel("sales.xlsx", sheet_name="May", index=False)
    namespace = {"__name__": "__main__"}
    for example in EXAMPLES_BY_PAGE[page_name]:
        assert "orangecontrib.patterns." not in example
        exec(example, namespace)
    assert capsys.readouterr().out
