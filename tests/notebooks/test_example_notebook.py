"""The example notebook runs in a real kernel, and shows what its text says."""

import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import linkwright as lw

NOTEBOOK = Path(__file__).parents[2] / "examples/snake.ipynb"


def test_the_notebook_is_stored_without_outputs():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


@pytest.mark.slow
def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    assert all(output.output_type != "stream" for cell in outputs.values() for output in cell), "nothing is printed"
    html = {name: cell[-1].data.get("text/html", "") for name, cell in outputs.items()}

    assert "Scenario two-link-snake" in html["scenario"] and "data:image/jpeg" in html["scenario"]
    assert all("<iframe" in html[name] for name in ("run", "check", "mistake"))
    assert 'class="banner"' not in html["run"]
    assert "image/png" in outputs["path"][-1].data
    assert "<strong>Agree:" in html["check"] and "<strong>Disagree:" in html["mistake"]
    assert "12 points by the theory: 12 ok" in html["sweep"] and "data:image/svg" in html["sweep"]
    amplitude, displacement = map(float, re.findall(r"<td>(.*?)</td>", html["best"])[:2])
    engine = lw.simulate(lw.load("two-link-snake", {"controller.amplitude": [1.4]}))
    assert amplitude == 1.4 and displacement == pytest.approx(np.linalg.norm(engine.displacement), abs=1e-3)
