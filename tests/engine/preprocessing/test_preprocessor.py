"""A fitted preprocessor applied to other studies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import engine
from engine.errors import InputError
from engine.io.dataframes import create_study
from engine.preprocessing import fit_preprocessor, prepare_second_cohort
from engine.project import Project, open_project, save_project
from engine.settings import Settings

GENERA = ["Bacteroides", "Blautia", "Prevotella", "Roseburia", "Veillonella", "Collinsella", "Alistipes"]
GENERA += ["Akkermansia", "Sutterella", "Odoribacter", "Dorea"]
SETTINGS = [
    {},
    {"abundance": {"taxa": "clr"}, "covariates": ["age"], "ignore": ["Dorea"]},
    {"log": ["table"], "energy": {"table": "kcal"}, "types": {"smoker": "number"}, "column_missing": {"age": "21"}},
]


def simulate_cohort(seed, size=80):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.negative_binomial(0.5, 0.005, (size, len(GENERA))), columns=GENERA)
    table["kcal"] = rng.lognormal(7.5, 0.2, size)
    table["Zinc"] = np.where(rng.random(size) < 0.1, np.nan, table["kcal"] * rng.lognormal(-5, 0.2, size))
    table["age"] = rng.integers(20, 40, size)
    table["smoker"] = rng.choice(["no", "yes"], size)
    table["diet"] = ["halal", "kosher", *rng.choice(["meat", "fish"], size - 2, p=[0.7, 0.3])]
    return table.assign(outcome=rng.integers(0, 2, size)).rename(index=f"s{seed}_{{}}".format)


def fit_on_table(table, **settings):
    return fit_preprocessor(create_study(table), Settings(outcome="outcome", **settings))


def transform_table(preprocessor, table):
    columns = preprocessor.transform(create_study(table))
    return pd.concat([pd.DataFrame(own.values, table.index, own.names) for own in columns], axis=1)


@pytest.mark.parametrize("settings", SETTINGS)
def test_transform_reproduces_the_training_dataset(prepare_dataset, settings):
    table = simulate_cohort(0)
    dataset = prepare_dataset(table, **settings)
    features, covariates = dataset.preprocessor.transform(create_study(table, "other name"))
    for actual, expected in (features, dataset.features), (covariates, dataset.covariates):
        assert (actual.names, actual.levels, actual.transforms) == (
            expected.names,
            expected.levels,
            expected.transforms,
        )
        np.testing.assert_allclose(actual.values, expected.values, rtol=1e-12, atol=1e-12)
        np.testing.assert_array_equal(actual.missing, expected.missing)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("as_percent", [False, True])
def test_single_row_without_outcome_equals_its_row_of_the_table(settings, as_percent):
    training, other = simulate_cohort(0), simulate_cohort(1, 12).drop(columns="outcome")
    for table in (training, other) if as_percent else ():
        table[GENERA] = 100 * table[GENERA].div(table[GENERA].sum(axis=1), axis=0)
    preprocessor = fit_on_table(training, **settings)
    rows = pd.concat([transform_table(preprocessor, other.iloc[[row], ::-1]) for row in range(len(other))])
    pd.testing.assert_frame_equal(rows, transform_table(preprocessor, other))


def test_parameters_come_from_the_training_study():
    training, other = simulate_cohort(0), simulate_cohort(1).drop(columns=["Blautia", "age"])
    other["kcal"] *= 1.5
    other.iloc[0, other.columns.get_loc("diet")] = "vegan"
    preprocessor = fit_on_table(training, abundance={"taxa": "clr"}, energy={"nutrients": "kcal"})
    actual = transform_table(preprocessor, other)

    known = training.dropna()
    slope, mean = np.polyfit(known["kcal"], known["Zinc"], 1)[0], known["kcal"].mean()
    median = (known["Zinc"] - slope * (known["kcal"] - mean)).quantile(0.5, "lower")
    np.testing.assert_allclose(actual["Zinc"], (other["Zinc"] - slope * (other["kcal"] - mean)).fillna(median))

    fractions, other_fractions = (
        counts.div(counts.sum(axis=1), axis=0) for counts in (training[GENERA], other.reindex(columns=GENERA).fillna(0))
    )
    logs = np.log(other_fractions.clip(lower=fractions[fractions > 0].min(axis=None) / 2))
    np.testing.assert_allclose(actual[GENERA], logs.sub(logs.mean(axis=1), axis=0))

    assert (actual["age"] == training["age"].quantile(0.5, "lower")).all()
    levels = preprocessor.features.levels[preprocessor.features.names.index("diet")]
    assert levels[int(actual["diet"].iloc[0])] == "other (rare)"


def test_percentages_and_lineages_match_plain_counts(load_tables):
    table = simulate_cohort(0)
    preprocessor = fit_on_table(table)
    percentages = 100 * table[GENERA].div(table[GENERA].sum(axis=1), axis=0)
    species = [percentages.add_prefix("k__Bacteria;p__P;c__C;o__O;f__F;g__").add_suffix(f";s__{n}") / 2 for n in "ab"]
    features, _ = preprocessor.transform(load_tables(stool=pd.concat(species, axis=1)))
    np.testing.assert_allclose(features.values[:, : len(GENERA)], percentages / 100)


def test_two_microbiomes_with_the_same_taxa_stay_apart(load_tables, prepare_dataset):
    gut, mouth = (
        simulate_cohort(seed)[GENERA].set_axis(simulate_cohort(0).index).add_prefix("k__Bacteria;p__")
        for seed in (0, 1)
    )
    labels = simulate_cohort(0)[["outcome"]]
    dataset = prepare_dataset(load_tables(gut=gut, mouth=mouth, labels=labels))
    for study in load_tables(stool=gut, saliva=mouth), load_tables(mouth=mouth, gut=gut):
        np.testing.assert_allclose(dataset.preprocessor.transform(study)[0].values, dataset.features.values)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row.drop(columns="kcal"), "no column “kcal”"),
        (lambda row: row.assign(Zinc=-1.0), "“Zinc” has negative values"),
        (lambda row: row.assign(age="old"), "“age” holds text"),
    ],
)
def test_incompatible_table_is_rejected(change, message):
    with pytest.raises(InputError, match=message):
        transform_table(fit_on_table(simulate_cohort(0), **SETTINGS[2]), change(simulate_cohort(1).iloc[:1]))


def test_second_cohort_keeps_its_own_covariate_levels_and_drops_empty_samples(prepare_dataset):
    first, second = simulate_cohort(0).assign(site=["A", "B"] * 40), simulate_cohort(1).assign(site=["C", "D"] * 40)
    second.loc["s1_5", GENERA] = 0
    settings = Settings(outcome="outcome", covariates=["site"])
    cohort = prepare_second_cohort(create_study(second), prepare_dataset(first, covariates=["site"]), settings)
    assert (cohort.covariates.levels, set(second.index) - set(cohort.samples)) == ({0: ("C", "D")}, {"s1_5"})


@pytest.mark.parametrize("settings", SETTINGS[1:])
def test_stored_preprocessor_gives_the_same_values(tmp_path, settings):
    study, other = create_study(simulate_cohort(0)), simulate_cohort(1)
    result = engine.analyze(study, "outcome", methods=["forest"], trees=10, **settings)
    save_project(Project(study, result.settings, result), tmp_path / "a.featint")
    stored = open_project(tmp_path / "a.featint").result.dataset.preprocessor
    pd.testing.assert_frame_equal(transform_table(stored, other), transform_table(result.dataset.preprocessor, other))


def test_version_1_project_gets_a_preprocessor():
    project = open_project(Path(__file__).parents[1] / "project/version-1.featint")
    stored = project.result.dataset
    cohort = prepare_second_cohort(project.analysed_study, stored, project.result.settings)
    assert cohort.features.names == stored.features.names
    np.testing.assert_allclose(cohort.features.values[np.isin(cohort.samples, stored.samples)], stored.features.values)
