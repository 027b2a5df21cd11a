import re

import numpy as np

from tests.helpers import ROOT


def test_the_library_page_runs_and_forecasts_well(tmp_path, monkeypatch, uncompiled):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert np.mean((names["forecast"].mean - names["observations"][:5]) ** 2) < 0.02
    expected = np.sin(2 * np.array([0.5, 1.25]) + names["phases"][0])
    np.testing.assert_allclose(names["outputs"]["mean"][0, :2, 0], expected, atol=0.2)
