"""What test_widths.py does with a GPU's kernel trials, whose warnings no CPU gives."""

import pytest
import wide_matrix

pytestmark = pytest.mark.engine


def test_an_untried_kernel_is_tried_again_and_a_wrong_one_fails_its_cell(tmp_path, monkeypatch):
    warnings = iter(["attention by hopper untried: no room", "attention by hopper wrong: far off"])
    monkeypatch.setattr(wide_matrix, "run_apart", lambda *_: None)
    monkeypatch.setattr(wide_matrix.Engine, "load", lambda *_: {"kernel_warning": next(warnings)})
    cell = wide_matrix.cells("small", ("auto",), ("bf16",))[0]
    with pytest.raises(Exception, match="hopper wrong"):
        wide_matrix.Matrix(tmp_path, [cell]).checks(cell)
