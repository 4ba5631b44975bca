import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from minisom import MiniSom
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator, parametrize_with_checks

from workbench.errors import WorkbenchError
from workbench.learning.som import MapClassifier, SelfOrganizingMap
from workbench.learning.trained import Grid, map_shape, votes
from workbench.plots import som as plots

BLOBS, KINDS = make_blobs(90, centers=[[0, 0, 0], [9, 0, 3], [4, 9, 9]], random_state=0)


@pytest.fixture(scope="module")
def som():
    return SelfOrganizingMap().fit(BLOBS)


@parametrize_with_checks([SelfOrganizingMap(4, 3, epochs=3, neighbourhood=1.5)])
def test_scikit_learns_contract(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips
    check(estimator)


@pytest.mark.parametrize("shape", [(11, 5), (6, 4), (5, 6), (4, 7)])
def test_an_evenly_spaced_map_has_a_flat_u_matrix(shape):
    centres = SelfOrganizingMap(*shape, epochs=1).fit(BLOBS).grid_.centres
    even = Grid(3 * centres, centres)
    assert even.u_matrix() == pytest.approx(3)
    columns, rows = shape
    assert even.neighbours.sum() / 2 == rows * (columns - 1) + (rows - 1) * (2 * columns - 1)


@pytest.mark.parametrize("training", ["batch", "sequential"])
def test_the_largest_gap_finds_the_blobs_in_order_of_size(training):
    found = SelfOrganizingMap(training=training).fit(BLOBS)
    assert adjusted_rand_score(KINDS, found.cut(3)[found.grid_.winners(BLOBS)]) == 1
    assert found.cut(3)[found.grid_.winners(BLOBS)].tolist() == KINDS.tolist()
    assert found.labels_.max() in (1, 2)


def test_measures_agree_with_minisom(som):
    peer = MiniSom(11, 5, 3, topology="hexagonal")
    peer.get_weights()[:] = som.grid_.weights.reshape(11, 5, 3)
    assert som.grid_.quantization_error(BLOBS) == pytest.approx(peer.quantization_error(BLOBS))
    assert som.grid_.topographic_error(BLOBS) == pytest.approx(peer.topographic_error(BLOBS))
    assert som.grid_.hits(BLOBS).tolist() == peer.activation_response(BLOBS).ravel().tolist()


def test_a_nan_is_named_by_row_and_column():
    table = pd.DataFrame(BLOBS, columns=["a", "b", "c"])
    table.loc[7, "b"] = np.nan
    with pytest.raises(WorkbenchError, match="Row 7, column b"):
        SelfOrganizingMap().fit(table)


def test_the_unlabelled_have_no_vote():
    labels = np.array(["a", "", "", "b", "b", "a", ""], object)
    assert votes(np.array([0, 0, 0, 1, 1, 1, 2]), labels, 4).tolist() == ["a", "b", "", ""]


def test_120_recordings_get_the_papers_map():
    assert map_shape(120) == (11, 5)


def test_the_drawn_hexagons_are_regular_and_tile_the_plane(som):
    figure = plots.labelled(som.grid_, np.full(55, "healthy"), som.grid_.hits(BLOBS), "")
    drawn = hv.render(figure)
    cells = drawn.renderers[0]
    centres = np.column_stack([cells.data_source.data[axis] for axis in "xy"])
    assert (cells.glyph.n, cells.glyph.radius) == (6, pytest.approx(3**-0.5))
    assert pdist(centres).min() == pytest.approx(1)  # the width of such a hexagon
    assert drawn.match_aspect


@pytest.mark.parametrize("count", [2, 3, 6])
def test_the_dendrograms_line_cuts_that_many_branches(som, count):
    (line,) = plots.dendrogram(som.linkage_, count).traverse(specs=[hv.HLine])
    assert (som.linkage_[:, 2] > line.y).sum() + 1 == count


def test_the_labelled_map_is_a_scikit_learn_classifier():
    check_estimator(MapClassifier(SelfOrganizingMap(4, 3, epochs=5)), on_skip=None)
