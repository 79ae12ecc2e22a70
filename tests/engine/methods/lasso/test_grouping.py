import numpy as np
import pandas as pd
import pytest

import engine
from engine.preprocessing import clusters


def get_groups(study, **settings):
    result = engine.analyze(study, "outcome", methods=["lasso"], lam=1e6, **settings)
    return {name: set(own) for name, own in result.coefficients.groupby("group")["feature"]}, result


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.standard_normal((60, 6)), [f"S{row}" for row in range(60)], [*"abcde", "outcome"])


@pytest.mark.parametrize("products", [clusters.EXACT_PRODUCTS, 0], ids=["exact", "sketched"])
def test_clusters_are_recovered_regardless_of_sign(products, workers, monkeypatch):
    monkeypatch.setattr(clusters, "EXACT_PRODUCTS", products)
    rng = np.random.default_rng(1)
    truth = rng.permutation(np.concatenate([np.arange(800) // 8, 100 + np.arange(400)]))
    values = 1.3 * rng.standard_normal((500, 400))[truth] + rng.standard_normal((1200, 400))
    values = (values - values.mean(axis=1)[:, None]) / values.std(axis=1)[:, None] * rng.choice([-1, 1], (1200, 1))
    hearts = clusters.cluster_by_correlation(values.astype(np.float32), workers)
    assert pd.factorize(hearts)[0].tolist() == pd.factorize(truth)[0].tolist()


def test_pathways_overlap_and_a_name_that_matches_nothing_is_reported(table, tmp_path):
    table.rename_axis("sample").to_csv(tmp_path / "table.csv")
    (tmp_path / "sets.gmt").write_text("first\turl\ta\tB\tnothing\nsecond\turl\tb\tc\n")
    study = engine.read_study([tmp_path / "table.csv", tmp_path / "sets.gmt"])
    groups, result = get_groups(study)
    assert groups == {"first": {"a", "b"}, "second": {"b", "c"}, "d": {"d"}, "e": {"e"}}
    assert "1 name in the file of groups matches no feature: “nothing”." in result.notes
    assert result.features.set_index("feature")["group"]["b"] == "first; second"

    groups, result = get_groups(study, groups={"b": (), "d": "e", "typo": 1})
    assert groups == {"first": {"a"}, "second": {"c"}, "b": {"b"}, "e": {"d"}, "e (2)": {"e"}}
    assert "1 name in “Groups” matches no feature: “typo”." in result.notes


@pytest.mark.parametrize("labels", [np.array([7, 3, 7]), [7, None, 7], ["7", np.nan, "7"], ["7", pd.NA, "7"]])
def test_labels_may_be_numeric_or_missing(table, labels):
    assert get_groups(table, groups=dict(zip("abc", labels, strict=True)))[0]["7"] == {"a", "c"}


def test_taxa_are_grouped_by_family_block_or_a_file_that_names_them_as_read(table, tmp_path):
    stem = "k__Bacteria;p__Firmicutes;c__Clostridia;o__Clostridiales;"
    names = [f"{stem}f__{family};g__{genus}" for family, genus in ("LA", "LB", "RC")]
    taxa = pd.DataFrame(np.random.default_rng(0).integers(1, 99, (60, 3)), table.index, names)
    paths = [tmp_path / name for name in ("gut.csv", "diet.csv", "groups.csv")]
    taxa.rename_axis("sample").to_csv(paths[0])
    table[["a", "b", "outcome"]].rename_axis("sample").to_csv(paths[1])
    paths[2].write_text(f"feature,group\n{names[0]},mine\na,mine\n")
    study, families = engine.read_study(paths), {"L": {"A", "B"}, "R": {"C"}, "a": {"a"}, "b": {"b"}}
    assert get_groups(engine.read_study(paths[:2]))[0] == families
    assert get_groups(study)[0] == {"mine": {"A", "a"}, "L": {"B"}, "R": {"C"}, "b": {"b"}}
    assert get_groups(study, group_by="taxonomy")[0] == families
    groups, result = get_groups(study, group_by="blocks")
    assert groups == {"gut": {"A", "B", "C"}, "diet": {"a", "b"}}
    assert any("were not used" in note for note in result.notes)
    with pytest.raises(engine.InputError, match="no taxonomy"):
        get_groups(table, group_by="taxonomy")
