"""Tables of features as people type them."""

import pytest

from workbench.io.tables import completed, read_table


def test_a_unit_may_be_typed_in_each_cell(tmp_path):
    path = tmp_path / "cuts.csv"
    path.write_text("tool,VB,force\nT1,50 µm,101.5 N\nT1,120 µm,120 N\n", "utf-8")
    table = completed(read_table(path, lambda headings: "tool" in headings))
    assert list(table["wear"]) == pytest.approx([0.05, 0.12])
    assert list(table["force"]) == [101.5, 120]
