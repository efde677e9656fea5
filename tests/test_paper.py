import pandas as pd
import pytest
from sklearn.linear_model import Lasso

from benchmarks import plain_panels
from literal import assert_close
from mnilib import TransferMNI, paper, simulate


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
def test_isotropic_panels_match_plain_numpy(panel):
    assert_close(
        paper.reproduce(panel, [300], 2)["risk"], plain_panels.reproduce([panel], [300], 2)
    )


class OwnTransfer(TransferMNI):
    pass


@pytest.mark.parametrize("panel", ["1c", "2a", "2b", "4a"])
def test_own_estimators_get_the_papers_draws_in_the_papers_coordinates(panel):
    own = {"mine": OwnTransfer(source=1, fit_intercept=False), "lasso": Lasso(0.3)}
    runs = paper.reproduce(panel, 300, replicates=3, seed=2, estimators=own)
    risk = runs.pivot(index="replicate", columns="estimator", values="risk")
    assert list(runs["estimator"].unique()) == [*paper.estimators(panel), *own]
    assert_close(risk["mine"], risk["TM1"])
    scenario = paper.scenario(panel, 300)
    X, y, domain = scenario.draw(2, 1)
    assert_close(
        risk["lasso"][1], scenario.risk(Lasso(0.3).fit(X[domain == 0], y[domain == 0]).coef_)
    )
    assert_close(risk["mine"], simulate(scenario, own, 3, 2)["risk"][:3])


def test_own_estimators_cannot_take_the_papers_names():
    with pytest.raises(ValueError, match="has 'TM1' already"):
        paper.reproduce("2a", 300, estimators={"TM1": Lasso()})


def test_dimensions_beyond_the_stored_draws():
    assert_close(paper.scenario("1a", 1500).ssr(3), 0.6)


def test_unknown_panel():
    with pytest.raises(ValueError, match="Unknown panel label '5a'"):
        paper.reproduce("5a")
