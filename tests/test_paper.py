import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from benchmarks import plain_panels
from literal import assert_close
from mnilib import paper, simulate
from mnilib.studies.draws import triangular_draw


def test_table_1_follows_from_its_formulas():
    table = paper.table1()
    assert len(table) == 24
    for panel, p, n0, n1 in table.itertuples(index=False):
        assert paper.sample_sizes(panel, p) == (n0, n1)


def test_panels_have_the_rows_of_table_2():
    for panel, rows in paper.table2().groupby("panel"):
        assert list(paper.estimators(panel)) == list(rows["estimator"].unique())


def test_benign_panels_match_plain_numpy_alone_or_together():
    panels = ["3b", "1c", "1a", "1b", "3a"]
    together = paper.reproduce(panels, dims=[300], replicates=2)
    assert list(together) == ["panel", "estimator", "p", "replicate", "risk"]
    assert_close(together["risk"], plain_panels.reproduce(panels, [300], 2))
    alone = pd.concat([paper.reproduce(panel, [300], 2) for panel in panels], ignore_index=True)
    pd.testing.assert_frame_equal(alone, together, check_exact=True)


@pytest.mark.parametrize("panel", ["2a", "2b", "2c", "4c"])
def test_isotropic_panels_match_plain_numpy_on_their_own_draws(panel):
    assert_close(
        paper.reproduce(panel, [300], 2)["risk"], plain_panels.on_triangular_draws(panel, 300, 2)
    )


@pytest.mark.parametrize(("panel", "p"), [("2b", 100), ("2c", 70), ("4c", 30)])
def test_triangular_draws_give_the_law_of_literal_ones(panel, p):
    quick = paper.reproduce(panel, [p], replicates=500)
    slow = simulate(paper.scenario(panel, p), paper.estimators(panel), replicates=500)
    for name, rows in quick.groupby("estimator"):
        assert ks_2samp(rows["risk"], slow.loc[slow["estimator"] == name, "risk"]).pvalue > 1e-4


def test_triangular_draws_have_wishart_moments():
    scenario, replicates = paper.scenario("4c", 12), 3000
    draws = [triangular_draw([scenario], 0, replicate).X for replicate in range(replicates)]
    grams = np.array([X @ X.T for X in draws])
    errors = grams.std(axis=0) / np.sqrt(replicates)
    assert (abs(grams.mean(axis=0) - 12 * np.eye(len(errors))) < 5 * errors).all()


def test_dimensions_beyond_the_stored_draws():
    assert_close(paper.scenario("1a", 1500).ssr(3), 0.6)


def test_unknown_panel():
    with pytest.raises(ValueError, match="Unknown panel label '5a'"):
        paper.reproduce("5a")
