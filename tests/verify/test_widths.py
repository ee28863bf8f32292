"""Every precision and kernel set against diffusers in float32, at widths and lengths that reach the tuned kernels.

Only the cells that -k leaves are run. -s shows each distance.
"""

import shutil

import pytest
import torch
from verify.engine import Refused
from verify.report import aligned, check_table
from wide_matrix import Matrix, cells

pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("widths")]

SERVED = ("bf16", "fp8", "int8", "int8_attention")
NO_GPU = [pytest.param(None, id="release", marks=pytest.mark.skip(reason="the release's widths need a GPU"))]
RELEASE = cells("release", ("auto", "portable", "plain"), SERVED) if torch.cuda.is_available() else NO_GPU
# On a CPU, to keep this test working. In float32 it also holds the sparse attention that diffusers is given. In
# the other modes that would be luck: with so few tiles, one choice that rounding tips outweighs all else.
SMALL = [
    cell
    for cell in cells("small", ("auto",), ("float32", *SERVED))
    if cell.weights == "harsh"
    and (cell.ranks == 4 if cell.mode == "float32" else cell.ranks == 1 and cell.attention == "dense")
]


@pytest.fixture(scope="module")
def matrix_of(request, tmp_path_factory):
    items = (item for item in request.session.items if item.module is request.module)
    chosen = [cell for item in items if (cell := item.callspec.params["cell"])]
    root, matrices = tmp_path_factory.mktemp("widths"), {}

    def matrix(widths):
        if widths not in matrices:
            matrices[widths] = None
            (root / widths).mkdir()
            matrices[widths] = Matrix(root / widths, [cell for cell in chosen if cell.widths == widths])
        return matrices[widths] or pytest.fail("diffusers' results could not be made; see the first failure")

    yield matrix
    shutil.rmtree(root)  # Gigabytes, which pytest would keep after a failure.


@pytest.mark.parametrize("cell", SMALL + RELEASE, ids=str)
def test_agrees(matrix_of, cell):
    matrix = matrix_of(cell.widths)
    has_kernel = cell.widths == "small" or (cell.kernels == "auto" and torch.cuda.get_device_capability() == (9, 0))
    if cell.mode == "int8_attention" and not has_kernel:
        with pytest.raises(Refused, match="attention-precision int8"):
            matrix.checks(cell)
        return

    checks = matrix.checks(cell)
    assert all(check.verdict == "pass" for check in checks), aligned(check_table(checks))
    if cell.widths == "release":
        kernels = matrix.kernels[cell]
        assert "kernel_attention" in kernels
        assert cell.kernels == "auto" or not any("hopper" in each for each in kernels.values()), kernels
    if cell.mode == "fp8" and cell.attention == "dense":
        # The mode was in force, and the limits can tell a few percent in each product from none.
        assert all(check.verdict == "FAIL" for check in matrix.checks(cell, as_mode="bf16"))
