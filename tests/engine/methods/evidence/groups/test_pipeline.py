import numpy as np
import pandas as pd
import pytest

import engine
from benchmarks.evidence_cohorts import WITHOUT_INTERACTION
from benchmarks.group_cohorts import ADDITIVE_EFFECTS, GROUPS, WEIGHTS, simulate_correlated, simulate_planted
from engine.explain import overview
from engine.explain.group_interactions import explain_group_pair
from engine.io.dataframes import create_study
from engine.results.post_hoc import SearchHistory

MEMBERS = {group: [name for name in GROUPS if GROUPS[name] == group] for group in set(GROUPS.values())}


def analyze(table, **settings):
    return engine.analyze(table, "outcome", **{"methods": ["evidence"], "threads": 1, "groups": GROUPS} | settings)


def get_pairs(result, evidence=None):
    rows = result.group_interactions
    rows = rows if evidence is None else rows[rows["evidence"] == evidence]
    return [" ".join(sorted(pair)) for pair in zip(rows["group_1"], rows["group_2"], strict=True)]


def simulate_table(kind="numeric", members="All members", seed=1, strength=1.2):
    return simulate_planted(np.random.default_rng(seed), kind, members, 300, strength).table


@pytest.fixture(scope="module")
def table():
    return simulate_table()


@pytest.mark.parametrize("members", WEIGHTS)
@pytest.mark.parametrize("kind", ["binary", "numeric"])
def test_planted_groups_are_confirmed(kind, members):
    result = analyze(simulate_table(kind, members))
    assert list(result.group_interactions.columns) == ["group_1", "group_2", "p", "q", "evidence"]
    assert get_pairs(result, "confirmed") == ["g1 g2"]
    assert len(set(get_pairs(result))) == result.group_findings.pairs_tested == 28


@pytest.mark.parametrize("kind", ["ordinal", "classes", "survival", "subjects", "covariate"])
def test_other_designs(kind, table):
    grades = pd.qcut(table["outcome"], 3, labels=False)
    columns, settings = {
        "ordinal": ({"outcome": grades}, {"outcome_type": "ordinal"}),
        "classes": ({"outcome": np.array(["a", "b", "c"])[grades]}, {}),
        "survival": (
            {"outcome": np.resize([1, 1, 0], len(table)), "days": np.exp(-table["outcome"] / 2)},
            {"time": "days"},
        ),
        "subjects": ({"patient": [f"p{index // 2}" for index in range(len(table))]}, {"subject": "patient"}),
        "covariate": ({}, {"covariates": ["f0"]}),
    }[kind]
    assert get_pairs(analyze(table.assign(**columns), **settings), "confirmed") == ["g1 g2"]


def test_false_alarm_rate_with_additive_effects():
    rng = np.random.default_rng(1)
    cohorts = [
        simulate_correlated(rng, kind, effect)
        for effect in ADDITIVE_EFFECTS.values()
        for kind in ["binary", "numeric"] * 3
    ]
    cohorts += [simulate(rng, kinds[0]) for kinds, simulate in WITHOUT_INTERACTION.values()]
    alarms = [bool(get_pairs(analyze(cohort.table, **cohort.settings), "confirmed")) for cohort in cohorts]
    assert np.mean(alarms) < 0.1  # the 97th percentile at a true rate of 4%


def test_correlated_group_is_a_look_alike(table):
    rng = np.random.default_rng(2)
    copies = {
        f"copy{index}": table[name] * rng.lognormal(0, 0.7, len(table)) for index, name in enumerate(MEMBERS["g2"])
    }
    result = analyze(table.assign(**copies), groups=GROUPS | dict.fromkeys(copies, "copies"))
    assert get_pairs(result, "confirmed") == ["g1 g2"] and "copies g1" in get_pairs(result, "look-alike")


def test_shared_member_does_not_interact_with_itself():
    table = simulate_table(strength=0)
    table["outcome"] += 4 * (table["f5"].rank(pct=True) - 0.5) ** 2
    result = analyze(table, groups=GROUPS | dict.fromkeys(["f5", "f6"], ("g1", "g2")))
    assert "g1 g2" in get_pairs(result) and not get_pairs(result, "confirmed")
    weights = result.group_findings.weights
    assert not weights.duplicated(["row", "feature", "factor"]).any()


def test_ungrouped_pair_is_not_credited_to_its_correlates():
    table = simulate_table(strength=0)
    table["outcome"] += 25 * (table["f5"].rank(pct=True) - 0.5) * (table["f10"].rank(pct=True) - 0.5)
    result = analyze(table, groups={name: group for name, group in GROUPS.items() if name != "f5"})
    assert result.confirmed_count == 1 and not get_pairs(result, "confirmed")


def test_headline_names_groups_where_no_pair_is_confirmed():
    headline = analyze(simulate_table(strength=0.75)).headline
    assert headline == "1 group interaction confirmed, but none among 780 pairs in 300 patients"


def test_pair_results_do_not_change(table):
    without = analyze(table, group_tests=False)
    assert without.group_interactions.empty and without.group_findings is None
    pd.testing.assert_frame_equal(without.interactions, analyze(table).interactions, check_exact=True)


def test_result_ignores_column_order_and_threads(table):
    shuffled = analyze(table.sample(frac=1, axis=1, random_state=0), threads=3)
    pd.testing.assert_frame_equal(shuffled.group_interactions, analyze(table).group_interactions, check_exact=True)


def test_clusters_stand_in_for_groups_and_match_the_lasso(table):
    result = analyze(table, groups={}, methods=["evidence", "lasso"])
    first, second = result.group_interactions.loc[0, ["group_1", "group_2"]]
    assert {GROUPS[name.split()[0]] for name in (first, second)} == {"g1", "g2"}
    assert set(result.group_findings.groups["name"]) <= set(result.lasso.group_names)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"between": ["g1"], "against": ["g2"]}, ["g1 g2"]),
        ({"between": MEMBERS["g1"], "against": [*MEMBERS["g2"], "g3"]}, ["g1 g2", "g1 g3"]),
        ({"between": ["f0", "f39"], "against": ["g2"]}, ["f0 g2", "f39 g2"]),
        ({"involving": "g1"}, [" ".join(sorted(["g1", other])) for other in MEMBERS if other != "g1"]),
        ({"involving": "f5"}, [*(f"f5 {group}" for group in MEMBERS), "f5 table"]),
        ({"pairs": [("f5", "f10")]}, []),
    ],
)
def test_narrowing_selects_the_groups(settings, expected, table):
    assert sorted(get_pairs(analyze(table, **settings))) == sorted(expected)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [*(f"drug {group}" for group in MEMBERS), "drug table"]),
        ({"between": ["g1", "g2"], "against": ["drug"]}, ["drug g1", "drug g2"]),
    ],
)
def test_treatment_is_tested_against_groups(settings, expected, table):
    result = analyze(table.assign(drug=np.resize(["placebo", "active"], len(table))), treatment="drug", **settings)
    assert sorted(get_pairs(result)) == sorted(expected)
    assert set(result.group_interactions["group_1"]) == {"drug"}


@pytest.mark.parametrize("arms", ["ab", "abc"])
def test_block_modifies_a_treatment_through_many_small_effects(arms):
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.standard_normal((600, 50))).add_prefix("x")
    drug = rng.choice(list(arms), len(table))
    outcome = (drug == "b") * (table @ rng.choice([-0.16, 0.16], 50)) + rng.standard_normal(len(table))
    result = analyze(table.assign(drug=drug, outcome=outcome), groups={}, treatment="drug", reference="a")
    assert get_pairs(result, "confirmed") == ["drug table"]
    assert "drug is b" in overview(result)["group_interactions"]["leads"][0]["sentences"][0]


def test_explanation_names_the_acting_members(workers):
    result = analyze(simulate_table(members="Two of five", strength=2))
    explained = explain_group_pair(result, 0, workers)
    assert set(explained.members.groupby("group").head(2)["member"]) == {"f5", "f7", "f10", "f12"}
    assert explained.definitions[0] == "The g1 score is the mean rank of 2 of its 5 members."
    assert explained.explanation.layers[0].table.interaction.low > 0


def test_screened_row_is_explained_by_mean_ranks(table, workers):
    result = analyze(table)
    row = len(result.group_interactions) - 1
    assert not result.group_findings.rows["full_test"].iat[row]
    expected = table[MEMBERS[result.group_interactions["group_1"].iat[row]]].rank().apply(lambda x: x / x.std())
    scores = explain_group_pair(result, row, workers).explanation.dataset.features.values[:, 0]
    assert np.corrcoef(scores, expected.mean(axis=1))[0, 1] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("change", [{"between": ["g1"], "against": ["g2"]}, {"groups": GROUPS | {"f8": "g7"}}])
def test_choice_after_a_look_is_post_hoc(change, table):
    history, study = SearchHistory(), create_study(table)
    assert get_pairs(history.record_search(analyze(table), study), "confirmed") == ["g1 g2"]
    second = history.record_search(analyze(table, **change), study)
    assert get_pairs(second, "post hoc") == ["g1 g2"] and not get_pairs(second, "confirmed")
    assert "group interaction confirmed" not in second.headline
    assert "No interaction stands out" not in second.headline
    assert second.chosen_after_look == ("between" in change)
    assert get_pairs(history.record_search(analyze(table), study), "confirmed") == ["g1 g2"]


def test_project_report_and_export_hold_the_table(table, tmp_path, workers):
    from engine.export import write_results
    from engine.project import Project, open_project, save_project
    from engine.reporting.sections import build_report

    result = analyze(table)
    save_project(Project(create_study(table), result.settings, result), tmp_path / "a.featint")
    project = open_project(tmp_path / "a.featint")
    pd.testing.assert_frame_equal(project.result.group_interactions, result.group_interactions)
    assert overview(project.result)["group_interactions"] == overview(result)["group_interactions"]
    write_results(result, tmp_path / "out")
    assert pd.read_csv(tmp_path / "out" / "group_interactions.csv").iloc[0, [0, 1, 4]].tolist() == [
        "g1",
        "g2",
        "confirmed",
    ]
    text = " ".join(getattr(block, "text", "") for block in build_report(project, workers).blocks)
    assert "1 of 28 group interactions tested is significant" in text and "among 8 predefined groups" in text
