import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from engine.methods.network.classifier import predict_with_panel
from engine.methods.network.edges import SearchedPairs
from engine.methods.network.selection import select_modules
from engine.methods.network.training_data import Cohort, Target, draw_permutation
from engine.parallel import open_workers
from engine.stats.intervals import compute_auc_interval


def build_cohort(labels, subjects, values=None, categorical=()):
    target = Target(labels.astype(float), labels, ("no", "yes"), ordered=False)
    return Cohort(np.zeros((len(labels), 1)) if values is None else values, frozenset(categorical), target, subjects)


@given(st.integers(6, 40), st.integers(0, 1000))
def test_folds_and_shuffles_keep_a_subject_together(count, seed):
    random = np.random.default_rng(seed)
    subjects = random.permutation(np.repeat(np.arange(count), random.integers(1, 5, count)))
    cohort = build_cohort(subjects % 2, subjects)
    table = pd.DataFrame(
        {"fold": cohort.assign_folds(5, 1, random)[0], "shuffled": subjects[draw_permutation(subjects, random)]}
    )
    assert (table.groupby(subjects).nunique() == 1).all(axis=None)
    assert table["shuffled"].nunique() == count
    assert (pd.crosstab(table["fold"], subjects % 2) > 0).all(axis=None)


def test_a_paired_design_is_shuffled_within_pairs():
    labels, subjects = np.arange(40) % 2, np.arange(40) // 2
    shuffled = labels[draw_permutation(subjects, np.random.default_rng(0))]
    assert (np.bincount(subjects, shuffled) == 1).all() and (shuffled != labels).any()


def test_imputation_uses_training_rows_only():
    values = np.array([[1, 2, 3, 50, 50, 90, 90, 90], [1, 1, 0, 0, 0, 0, 0, 0]], float).T
    missing = np.isin(np.arange(8), [3, 4])[:, None].repeat(2, axis=1)
    training, unseen = build_cohort(np.arange(8) % 2, np.arange(8), values, [1]).split(np.arange(8) >= 4, missing)
    assert training.values[3, 0] == unseen[0, 0] == 2
    assert training.values[3, 1] == unseen[0, 1] == training.values[0, 1] != unseen[1, 1]


def test_selection_bias_does_not_reach_outer_metrics(run_network):
    random = np.random.default_rng(0)
    inner, outer = [], []
    for _ in range(3):
        table = pd.DataFrame(random.normal(size=(60, 24))).add_prefix("f").assign(outcome=np.arange(60) % 2)
        network = run_network(table, edge_rule="gap", min_auc=0.6, validation_repeats=1).network
        inner.append(network.found[0].auc)
        outer.append(network.build_summary()["validation"]["auc"]["estimate"])
    assert np.mean(inner) > 0.68
    assert np.mean(outer) == pytest.approx(0.5, abs=0.12)


def test_interval_width_depends_on_subject_count_only(run_network, simulate_synergy):
    table = simulate_synergy(samples=100, features=4).assign(f03=lambda table: table["f03"] + 2 * table["outcome"])
    copies = pd.concat([table.assign(person=[f"p{k}" for k in range(100)])] * 3, ignore_index=True)
    for result in (
        run_network(table, validation_repeats=3),
        run_network(copies, subject="person", validation_repeats=1),
    ):
        validation = result.network.validation
        accuracy = validation.build_summary()["accuracy"]
        wilson = proportion_confint(100 * accuracy["estimate"], 100, method="wilson")
        assert (accuracy["low"], accuracy["high"]) == pytest.approx(wilson, abs=2e-4)
        assert validation.build_summary()["chosen"]["f03"] == 1
        assert len(validation.panel_sizes) == 10 * validation.repeats


def test_the_auc_interval_covers_the_truth():
    random, y, truth = np.random.default_rng(0), np.arange(60) < 20, norm.cdf(1.2 / np.sqrt(2))
    intervals = [compute_auc_interval(roc_auc_score(y, random.normal(1.2 * y)), 20, 40) for _ in range(300)]
    assert 0.92 <= np.mean([low <= truth <= high for _, low, high in intervals]) <= 0.99


def test_validation_is_off_by_default(run_network, simulate_synergy):
    assert run_network(simulate_synergy()).network.validation is None


def test_the_balanced_cut_finds_the_cases_of_a_rare_outcome(run_network):
    random = np.random.default_rng(0)
    is_case = np.arange(600) < 36
    table = pd.DataFrame({"marker": random.normal(1.6 * is_case), "noise": random.normal(size=600)})
    validation = run_network(table.assign(outcome=is_case.astype(int)), validation_repeats=1).network.validation
    figures = validation.build_summary()
    assert figures["sensitivity"]["estimate"] < 0.3
    for metric in ("sensitivity_at_balanced_cut", "specificity_at_balanced_cut"):
        assert figures[metric]["estimate"] == pytest.approx(norm.cdf(0.8), abs=0.1)
    assert f"sensitivity {figures['sensitivity_at_balanced_cut']['estimate']:.0%}" in validation.format_lines()[2]


def test_a_held_out_sample_is_predicted_without_its_outcome_or_the_other_held_out_values(run_network, simulate_synergy):
    table = simulate_synergy(samples=200, features=5)
    table["diet"] = np.random.default_rng(1).choice(list("abcdefg"), 200)
    table.loc[table["diet"] == "c", "outcome"] = 1
    table.loc[::7, ["f00", "f02", "diet"]] = np.nan
    held_out = np.arange(200) >= 150
    spoilt = table.copy()
    spoilt.loc[held_out, "outcome"] = 1 - table["outcome"]
    spoilt.loc[160:, ["f00", "f02", "diet"]] = [99.0, 99.0, "g"]

    def predict_scores(table):
        result = run_network(table, min_auc=0.55)
        features = result.dataset.features
        searched = SearchedPairs.from_search(result.search, features.names)
        cohort = Cohort.from_dataset(result.dataset, searched.positions)
        training, unseen = cohort.split(held_out, features.missing[:, searched.positions])
        with open_workers(1) as workers:
            selection = select_modules(training, searched.runs, result.settings, workers)
        assert {0, 1, 2, 3} <= {member for module in selection.panel for member in module.members}
        return predict_with_panel(training, selection.bins, selection.panel, unseen).scores[:10]

    assert predict_scores(spoilt) == pytest.approx(predict_scores(table))
