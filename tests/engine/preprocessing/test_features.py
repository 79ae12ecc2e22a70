"""Microbiome tables, logarithms and energy adjustment, and the same again in a second cohort."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from engine.errors import InputError
from engine.io.sources import read_study
from engine.preprocessing import prepare_second_cohort
from engine.settings import Settings

ORDER = "k__Bacteria;p__Firmicutes;c__Clostridia;o__Clostridiales"
LINEAGES = [
    f"{ORDER};f__Lachnospiraceae;g__Blautia",
    f"{ORDER};f__Lachnospiraceae;g__Clostridium",
    f"{ORDER};f__Clostridiaceae;g__Clostridium",
    f"{ORDER};f__Clostridiaceae;g__",
    f"{ORDER};f__Ruminococcaceae;g__Rarus",
]
NAMES = ("Blautia", "Clostridium (Lachnospiraceae)", "Clostridium (Clostridiaceae)", "unclassified Clostridiaceae")


@pytest.fixture
def create_gut_table(table):
    counts = pd.DataFrame(np.random.default_rng(1).poisson(30, (60, 5)), table.index, LINEAGES)
    counts.iloc[2:, 4] = 0
    return counts


def to_frame(dataset):
    return pd.DataFrame(dataset.features.values, list(dataset.samples), list(dataset.features.names))


def test_counts_become_fractions_with_short_names(create_gut_table, table, load_tables, prepare_dataset):
    dataset = prepare_dataset(load_tables(gut=create_gut_table, diet=table))
    assert dataset.features.names == (*NAMES, "a", "b", "c")
    assert dataset.features.blocks == ("gut",) * 4 + ("diet",) * 3
    np.testing.assert_allclose(
        dataset.features.values[:, :4], create_gut_table.div(create_gut_table.sum(axis=1), axis=0).iloc[:, :4]
    )
    np.testing.assert_array_equal(to_frame(dataset)["a"], table["a"])
    assert (dataset.groups["Blautia"], dataset.lineages["Blautia"][1]) == (("Lachnospiraceae",), "Firmicutes")


def test_clinical_columns_in_taxon_file_are_unchanged(create_gut_table, table, load_tables, prepare_dataset):
    values = to_frame(prepare_dataset(load_tables(study=create_gut_table.join(table))))
    np.testing.assert_allclose(values["Blautia"], create_gut_table.iloc[:, 0] / create_gut_table.sum(axis=1))
    np.testing.assert_array_equal(values["a"], table["a"])


def test_rank_prevalence_and_clr(create_gut_table, table, load_tables, prepare_dataset):
    study = load_tables(gut=create_gut_table, diet=table)
    families = to_frame(
        prepare_dataset(study, rank={"gut": "family"}, abundance={"gut": "as-read"}, prevalence={"gut": 0})
    )
    np.testing.assert_array_equal(families["Lachnospiraceae"], create_gut_table.iloc[:, :2].sum(axis=1))
    assert "Ruminococcaceae" in families
    logs = np.log(create_gut_table.iloc[:, :4])
    clr = to_frame(prepare_dataset(study, abundance={"gut": "clr"})).iloc[:, :4]
    np.testing.assert_allclose(clr, logs.sub(logs.mean(axis=1), axis=0), atol=1e-12)
    with pytest.raises(InputError, match="no taxonomy at species level"):
        prepare_dataset(study, rank={"gut": "species"})


def test_samples_without_reads_or_absent_from_a_file_are_excluded(
    create_gut_table, table, load_tables, prepare_dataset
):
    create_gut_table.loc["s5"] = 0
    study = load_tables(gut=create_gut_table.drop("s7"), diet=table)
    assert set(table.index) - set(prepare_dataset(study).samples) == {"s5", "s7"}
    assert len(prepare_dataset(study, ignore=("gut",)).samples) == 60


def test_stacked_ranks_are_not_mixed_and_a_shared_tax_id_loses_nothing(tmp_path, prepare_dataset):
    (tmp_path / "gut.txt").write_text(
        "#mpa_v30\nclade_name\tNCBI_tax_id\ta\tb\tc\td\nUNKNOWN\t-1\t0\t0\t0\t20\nk__Bacteria\t2\t100\t100\t100\t80\n"
        "k__Bacteria|p__One\t2|7\t60\t30\t10\t40\nk__Bacteria|p__Two\t2|7\t40\t70\t90\t40\n"
    )
    (tmp_path / "labels.csv").write_text("id,outcome\na,0\nb,1\nc,0\nd,1\n")
    study = read_study([tmp_path / "gut.txt", tmp_path / "labels.csv"])
    assert to_frame(prepare_dataset(study)).to_dict("list") == {
        "One": [0.6, 0.3, 0.1, 0.4],
        "Two": [0.4, 0.7, 0.9, 0.4],
    }
    with pytest.raises(InputError, match="stacks several ranks"):
        prepare_dataset(study, rank={"gut": "as-read"})


def test_metaphlan_species_sum_to_one(shared, tmp_path, prepare_dataset):
    path = shared / "data/formats/metaphlan3_merged_abundance_table.txt"
    pd.DataFrame({"id": read_study([path]).ids, "outcome": [0, 1] * 3}).to_csv(tmp_path / "labels.csv", index=False)
    species = to_frame(prepare_dataset(read_study([path, tmp_path / "labels.csv"])))
    assert species.shape == (6, 16)
    np.testing.assert_allclose(species.sum(axis=1), 1, atol=1e-5)
    assert species.loc["SRS014459-Stool_profile", "Bacteroides stercoris"] == pytest.approx(0.3162003)


@pytest.mark.parametrize("log", [(), ("table",)])
def test_energy_adjustment_is_the_residual_of_a_regression(table, prepare_dataset, log):
    values = to_frame(prepare_dataset(table, energy={"table": "c"}, log=log))
    scaled = np.log(table[["a", "c"]]) if log else table
    residuals = sm.OLS(scaled["a"], sm.add_constant(scaled["c"])).fit().resid
    np.testing.assert_allclose(values["a"], residuals + scaled["a"].mean())
    np.testing.assert_allclose(values["c"], scaled["c"])


def test_log_transform(table, prepare_dataset):
    table.loc["s0", ["a", "b"]] = 0, -1
    dataset = prepare_dataset(table, log=("table",))
    assert [transform.unit for transform in dataset.features.transforms] == ["log", "", "log"]
    assert dataset.features.values[0, 0] == np.log(table["a"].iloc[1:].min() / 2)
    with pytest.raises(InputError, match="“b” has negative values"):
        prepare_dataset(table, log=("b",))


@pytest.mark.parametrize(
    "choices",
    [{}, {"abundance": {"gut": "clr"}}, {"rank": {"gut": "family"}, "log": ("gut", "diet"), "energy": {"diet": "c"}}],
)
def test_the_same_patients_under_other_file_names_give_the_same_values(
    create_gut_table, table, load_tables, prepare_dataset, choices
):
    first = prepare_dataset(load_tables(gut=create_gut_table, diet=table), **choices)
    second = load_tables(food=table[::-1], stool=create_gut_table.iloc[:, ::-1])
    needed = [first.features.names[0], "a"]
    repeated = prepare_second_cohort(second, first, Settings(outcome="outcome", **choices))
    pd.testing.assert_frame_equal(to_frame(repeated).loc[table.index, needed], to_frame(first)[needed])


def test_a_second_cohort_keeps_rare_features_the_levels_and_the_event(
    create_gut_table, table, load_tables, prepare_dataset
):
    table = table.assign(outcome=["x", "z", "z"] * 20, diet=["fish", "meat", "vegan"] * 20)
    first = prepare_dataset(load_tables(gut=create_gut_table, diet=table))
    create_gut_table.iloc[1:, 0] = 0
    other = table.assign(outcome=["X", "X", "Z"] * 20, diet=["Vegan", "meat"] * 30)
    second = prepare_second_cohort(load_tables(gut=create_gut_table, diet=other), first, Settings(outcome="outcome"))
    assert second.features.names == first.features.names == (*NAMES, "a", "b", "c", "diet")
    assert (second.outcome.event, second.outcome.values[:3].tolist()) == ("x", [1, 1, 0])
    assert (second.features.levels[7], second.features.values[:2, 7].tolist()) == (("fish", "meat", "vegan"), [2, 1])
    with pytest.raises(InputError, match="no column “outcome”"):
        prepare_second_cohort(load_tables(gut=create_gut_table), first, Settings(outcome="outcome"))
