import numpy as np
import pytest

import engine
from engine.explain import explain
from engine.io.dataframes import create_study
from engine.results.post_hoc import SearchHistory


def analyze_table(table, **settings):
    return engine.analyze(table, "outcome", **({"methods": ["evidence"], "threads": 1} | settings))


def test_table_and_sentence_match_the_input(simulate):
    table = simulate()
    explanation = explain(analyze_table(table), (0, 1))
    cuts = [float(split.ranges[1].removeprefix("> ")) for split in explanation.splits]
    by_hand = (table.outcome == "case").groupby([table.a > cuts[0], table.b > cuts[1]]).agg(["sum", "size", "mean"])
    cells = explanation.layers[0].table.cells
    assert [(cell.events, cell.samples) for cell in cells] == list(zip(by_hand["sum"], by_hand["size"], strict=True))
    assert explanation.standing.evidence == "confirmed"
    assert all(f"{rate:.0%}" in explanation.sentence for rate in by_hand["mean"])
    assert "unproven" not in explanation.sentence
    assert "after selection" in explanation.notes[0]


@pytest.mark.parametrize("kind", ["binary", "numeric", "ordinal", "classes"])
def test_every_outcome_type_shows_the_planted_direction(simulate, kind):
    explanation = explain(analyze_table(simulate(kind=kind)), (0, 1))
    table = explanation.layers[0].table
    assert table.interaction.low > (1 if explanation.response.is_ratio else 0)
    assert (table.reri is not None) == (kind in ("binary", "classes"))
    assert explanation.response.event == {"binary": "case", "classes": "gamma"}.get(kind)


def test_ordinal_means_use_the_original_values(simulate):
    table = simulate(kind="ordinal")
    cells = explain(analyze_table(table), (0, 1)).layers[0].table.cells
    assert sum(cell.samples * cell.observed.value for cell in cells) == pytest.approx(table.outcome.sum())


def test_imputed_values_are_not_drawn_or_counted(simulate):
    table = simulate()
    table.iloc[:30, 0] = table.iloc[20:50, 1] = np.nan
    explanation = explain(analyze_table(table), (0, 1))
    assert explanation.rows.tolist() == list(range(50, 400))
    assert sum(cell.samples for cell in explanation.layers[0].table.cells) == len(explanation.axes[0].positions) == 350
    assert any("50 samples" in note for note in explanation.notes)


def test_repeating_every_row_does_not_narrow_the_intervals(simulate):
    table = simulate(kind="numeric", patients=120)
    repeated = table.assign(patient=table.index).iloc[np.repeat(np.arange(120), 3)].reset_index(drop=True)
    repeated["h"] += np.arange(360) / 1e4  # exact copies would be set aside
    once, thrice = (
        explain(analyze_table(data, methods=["forest"], trees=5, subject=subject), (0, 1)).layers[0].table
        for data, subject in ((table, None), (repeated, "patient"))
    )
    assert thrice.interaction.low == pytest.approx(once.interaction.low)
    assert [cell.patients for cell in thrice.cells] == [cell.samples for cell in once.cells]


def test_effects_are_adjusted_for_covariates_with_a_note(simulate):
    table = simulate(kind="numeric", strength=0)
    table["age"] = 3.0 * ((table.a > 1) & (table.b > 1)) + np.log(table.d)
    table["outcome"] += 2 * table.age
    crude = explain(analyze_table(table.drop(columns="age")), (0, 1))
    adjusted = explain(analyze_table(table, covariates=["age"], methods=["forest"], trees=5), (0, 1))
    assert crude.layers[0].table.interaction.low > 3
    assert adjusted.layers[0].table.interaction.low < 0 < adjusted.layers[0].table.interaction.high
    assert any("adjusted for age" in note for note in adjusted.notes)


@pytest.mark.parametrize("members", [(3, 4), (0, 1, 5), (0, 1, 2, 3), (0, 1, 2, 3, 4)])
def test_untested_set_is_labelled_untested(simulate, members):
    explanation = explain(analyze_table(simulate(), involving="a"), members)
    assert explanation.standing.evidence == "untested"
    assert explanation.sentence.startswith("Seen here, but unproven")
    assert len(explanation.layers) == 2 ** (len(members) - 2)
    assert (np.sum([layer.shown for layer in explanation.layers], axis=0) == 1).all()


def test_a_triple_is_shown_for_each_level_of_its_third_member(simulate):
    table = simulate(patients=800, kind="numeric", strength=0)
    table["h"] = np.where(table.h > 1, "smoker", "never")
    table["outcome"] += 1.5 * np.sign(table.a - 1) * np.sign(table.b - 1) * np.where(table.h == "smoker", 1, -1)
    explanation = explain(analyze_table(table, order=3), (0, 1, 7))
    sizes = {layer.condition: layer.table.interaction for layer in explanation.layers}
    assert explanation.standing.evidence == "confirmed"
    assert sizes["h is never"].high < 0 < sizes["h is smoker"].low


def test_features_never_measured_together_give_an_empty_table(simulate):
    table = simulate()
    table.iloc[:200, 3] = table.iloc[200:, 4] = np.nan
    explanation = explain(analyze_table(table), (3, 4))
    assert not len(explanation.rows)
    assert explanation.layers[0].table.interaction is None


def test_an_empty_cell_is_named_in_the_sentence(simulate):
    table = simulate().assign(d=np.arange(400) < 100, e=np.arange(400) < 200).astype({"d": int, "e": int})
    assert explain(analyze_table(table), (3, 4)).sentence.startswith("No sample has d 1 and e 0")


def test_only_post_hoc_narrowing_voids_the_verdict(simulate):
    table = simulate()
    study = create_study(table)
    whole, narrow = analyze_table(table), analyze_table(table, pairs=[("a", "b")])

    def get_post_hoc_flags(*results):
        history = SearchHistory()
        return [history.record_search(result, study).chosen_after_look for result in results]

    assert get_post_hoc_flags(whole, narrow, narrow, whole) == [False, True, True, False]
    assert get_post_hoc_flags(narrow, whole, analyze_table(table, pairs=[("b", "a")])) == [False, False, False]
    assert get_post_hoc_flags(
        whole, analyze_table(table, ignore=list("defgh")), analyze_table(table, ignore=["h"])
    ) == [False, True, False]
    assert get_post_hoc_flags(whole, analyze_table(table.iloc[20:], involving="a", log=["a", "c"])) == [False, True]
    assert get_post_hoc_flags(whole, analyze_table(simulate(seed=1).set_axis(table.index), involving="a")) == [
        False,
        False,
    ]

    history = SearchHistory()
    history.record_search(whole, study)
    explanation = explain(history.record_search(narrow, study), (0, 1))
    assert explanation.standing.evidence == "voided"
    assert "unproven" in explanation.sentence


def test_shortened_names_stay_distinct(simulate):
    long = "k__Bacteria;p__Firmicutes;c__Clostridia;o__Clostridiales;g__Blautia"
    twins = {letter: "x" * 30 + letter + "x" * 40 for letter in "de"}
    result = analyze_table(simulate().rename(columns={"a": long} | twins))
    assert "k__Bacteria;p…" in explain(result, (0, 1)).sentence
    assert "g__Blautia is" in explain(result, (0, 1)).sentence
    assert [split.name for split in explain(result, (3, 4)).splits] == list(twins.values())
