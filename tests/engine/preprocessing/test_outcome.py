import numpy as np
import pytest

from engine.errors import InputError
from engine.io.dataframes import create_study
from engine.io.sources import read_study
from engine.preprocessing import find_leaking_columns, read_outcome, suggest_outcome
from engine.preprocessing.outcome import is_event_ambiguous
from engine.settings import Settings


@pytest.fixture
def build_outcome(table):
    def read_values(values, **settings):
        study = create_study(table.assign(outcome=np.resize(np.array(values, object), len(table))))
        return read_outcome(study, Settings(**{"outcome": "outcome"} | settings))

    return read_values


@pytest.mark.parametrize(
    ("values", "kind", "event"),
    [
        ([1, 1, 0], "binary", "1"),
        ([True, True, False], "binary", "True"),
        (["Yes", "yes", "No"], "binary", "Yes"),
        (["Asthma", "Asthma", "Healthy"], "binary", "Asthma"),
        (["ulcer", "ulcer", "healthy control"], "binary", "ulcer"),
        (["responder", "responder", "non-responder"], "binary", "responder"),
        (["a", "b", "b"], "binary", "a"),
        (["a", "a", "b"], "binary", "b"),
        (["CD", "CD", "UC", "UC", "UC", "control", "QC"], "classes", "CD"),
        (["severe", "mild", "moderate"], "ordinal", None),
        ([1, 2, 3, 4], "ordinal", None),
        ([0.5, 1.5, 2.5], "numeric", None),
        (range(30), "numeric", None),
    ],
)
def test_type_and_event(build_outcome, values, kind, event):
    actual = build_outcome(values)
    assert (actual.kind, actual.event) == (kind, event)


def test_settings_override_detection(build_outcome):
    assert build_outcome([0, 1, 1], event="0").values[:3].tolist() == [1, 0, 0]
    assert build_outcome([1, 2, 5], outcome_type="numeric").values[:3].tolist() == [1, 2, 5]
    assert build_outcome([1, 2, 5], outcome_type="classes").levels == ("1", "2", "5")
    ordinal = build_outcome(["x", "y", "z"], outcome_order=("z", "X", "y"))
    assert (ordinal.levels, ordinal.values[:3].tolist()) == (("z", "x", "y"), [1, 2, 0])
    assert build_outcome(["ill", "well", "QC"], leave_out_classes=("qc",)).levels == ("well", "ill")
    np.testing.assert_allclose(build_outcome([1, 10, 100], log_outcome=True).values[:3], np.log([1, 10, 100]))


@pytest.mark.parametrize(
    ("values", "settings", "cause"),
    [
        (["ill"], {}, "only one class"),
        ([None], {}, "No sample has a value"),
        (["a"] * 30 + ["b"] * 29 + ["c"], {}, "only one patient is in class “c”"),
        ([f"P{number}" for number in range(60)], {}, "is an id"),
        ([0, 1], {"outcome": "sample"}, "is an id"),
        ([0, 1], {"outcome": "Outcom"}, "Did you mean “outcome”"),
        ([0, 1], {"event": "2"}, "no level “2”"),
        ([0.5, 1.5, 2.5], {"event": "0.5"}, "no event level"),
        (["a", "b", "c"], {"outcome_type": "binary"}, "3 classes"),
        (["a", "b", "c"], {"outcome_type": "ordinal"}, "Give the order"),
        (["a", "b", "c"], {"outcome_order": ("a", "b")}, "each level"),
        ([-1.5, 2, 3], {"log_outcome": True}, "negative"),
        ([1.5, np.inf, 3], {}, "row “s1”, column “outcome” is infinite"),
    ],
)
def test_messages_name_the_cause(build_outcome, values, settings, cause):
    with pytest.raises(InputError, match=cause):
        build_outcome(values, **settings)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("survival/rotterdam.csv", ("death", "1", False)),
        ("survival/colon.csv", ("death", "1", False)),
        ("survival/gbsg2.csv", ("event", "1", False)),
        ("interactions/titanic.csv", ("survived", "yes", False)),
        ("interactions/toothgrowth.csv", None),
        ("tables/metab_gastric_ST001047.csv", ("outcome", "GC", False)),
        ("formats/gastric_nmr.xlsx", ("Class", "GC", True)),
        ("formats/ibd_mapping.txt", ("Var", "Ulcerative Colitis", True)),
        ("formats/metaboanalyst_rows_human_cachexia.csv", ("Muscle loss", "cachexic", False)),
    ],
)
def test_detection_on_public_data(shared, name, expected):
    study = read_study([shared / "data" / name])
    settings = Settings(outcome=suggest_outcome(study))
    outcome = settings.outcome and read_outcome(study, settings)
    assert (outcome and (outcome.name, outcome.event, is_event_ambiguous(outcome, settings))) == expected


def test_suggest_outcome(table):
    features = table.drop(columns="outcome")
    assert suggest_outcome(create_study(table)) == "outcome"
    assert suggest_outcome(create_study(features.assign(sex=["f", "m"] * 30, loss=["x", "y"] * 30))) is None
    assert suggest_outcome(create_study(features.assign(loss=["x", "control"] * 30))) == "loss"
    assert suggest_outcome(create_study(features.assign(death=[0, 1] * 30, diagnosis=["x", "y"] * 30))) is None
    assert suggest_outcome(create_study(features)) is None


@pytest.mark.parametrize(
    ("name", "outcome", "expected"),
    [
        ("formats/stata_lbw.dta", "low", ("bwt",)),
        ("formats/stata_lbw.dta", "bwt", ("low",)),
        ("formats/spss_electric.sav", "CHD", ("FIRSTCHD",)),
        ("tables/uci_wdbc.csv", "outcome", ()),
        ("formats/GSE285754_series_matrix.txt", "strain", ()),
    ],
)
def test_target_leakage_in_public_data(shared, name, outcome, expected):
    assert find_leaking_columns(read_study([shared / "data" / name]), Settings(outcome=outcome)) == expected


def test_target_leakage_is_detected(table, prepare_dataset):
    study = create_study(table.assign(pounds=table["a"] * 2.2, label=np.where(table["outcome"], "x", "y")))
    assert find_leaking_columns(study, Settings(outcome="a")) == ("pounds",)
    assert find_leaking_columns(study, Settings(outcome="outcome", ignore=("label",))) == ()
    assert "read off “label”" in prepare_dataset(study).notes[-1]


def test_quality_control_class_is_reported(table, prepare_dataset):
    table["outcome"] = ["ill", "well", "QC"] * 20
    assert "“QC” looks like quality controls" in prepare_dataset(table).notes[-1]
    assert len(prepare_dataset(table, leave_out_classes=("QC",)).samples) == 40
