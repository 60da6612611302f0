import numpy as np
import pandas as pd
import pytest

from auditkit.analysis.reliance import reliance_table
from auditkit.data.roles import Roles
from auditkit.evaluation.assembly import assemble


def inputs(rows, width):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, width))).add_prefix("x")


def table_of(data, model, metric="mse", **roles):
    return reliance_table(assemble(data, Roles(target="y", **roles), model=model, metric=metric)[0])


def test_shows_what_is_used_overall_and_at_each_site():
    def model(X):
        return np.where(X.site == "north", 2 * X.x0, 0) + X.x1

    data = inputs(3000, 3).assign(site=["north", "south"] * 1500)
    table = table_of(data.assign(y=model(data)), model, confounders=("site",))
    assert set(table.site) == {None, "north", "south"}
    lines = table.fillna({"site": "all"}).set_index(["site", "group"])
    # Shuffling a term of variance v adds 2v to the squared error.
    for key, drop in {("all", "x0"): 4, ("north", "x0"): 8, ("south", "x1"): 2}.items():
        assert lines["drop"][key] == pytest.approx(drop, rel=0.2)
    assert lines["drop"]["south", "x0"] == lines["drop"]["north", "site"] == 0
    assert lines.attribution["all", "x1"] == pytest.approx(np.sqrt(2 / np.pi), rel=0.15)
    assert lines.attribution["all", "x2"] == 0


@pytest.mark.parametrize(("rows", "width"), [(20_000, 30), (600, 400)])
def test_cost_is_bounded_and_the_columns_that_matter_are_kept(rows, width):
    asked = []

    def model(X):
        asked.append(len(X))
        return 2 * X.x7 + X.x29 * (X.x7 > 0)

    data = inputs(rows, width).assign(site=np.arange(rows) % 9)
    table = table_of(data.assign(y=model(data)), model, confounders=("site",))
    assert sum(asked[2:]) < 65_000
    assert table.group[:2].tolist() == ["x7", "x29"]
    assert (table.group.nunique(), table.site.nunique()) == (15, 6)


def test_queries_stay_whole():
    data = inputs(3000, 2).assign(y=lambda X: (X.x0 > 1) * 1, q=np.arange(3000) % 100)
    table = table_of(data, lambda X: X.x0, "ndcg", query="q")
    assert table.attrs["ablation_rows"] % 30 == 0
    assert table["drop"][0] > table["drop"][1] == 0


def test_bare_predictions_have_none():
    assert table_of(inputs(50, 2).assign(y=np.arange(50.0)), None, predictions="x0").empty
