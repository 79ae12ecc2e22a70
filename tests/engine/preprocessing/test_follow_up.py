import zipfile

import numpy as np
import pandas as pd
import pytest

from engine import analyze
from engine.errors import InputError
from engine.io.dataframes import create_study
from engine.io.sources import read_study
from engine.preprocessing import prepare, prepare_second_cohort, suggest_outcome
from engine.project import Project, open_project, save_project
from engine.project.reproduction import build_reproduction_settings, compare_results
from engine.settings import Settings

SAMPLE_COUNT = 120
random = np.random.default_rng(3)
FEATURES = pd.DataFrame({"age": random.integers(30, 90, SAMPLE_COUNT), "crp": random.lognormal(size=SAMPLE_COUNT)})
EVENTS, OTHER_EVENTS = (random.random((2, SAMPLE_COUNT)) < 0.45).astype(int)
TIMES = np.ceil(random.exponential(np.where(EVENTS, 500, 900)))
OTHER_TIMES = np.ceil(TIMES * random.random(SAMPLE_COUNT))
STARTS = pd.Series(pd.Timestamp("2009-01-01") + pd.to_timedelta(random.integers(0, 1500, SAMPLE_COUNT), "D"))
ENDS = STARTS + pd.to_timedelta(TIMES, "D")


def prepare_table(columns, outcome, **settings):
    return prepare(create_study(FEATURES.assign(**columns)), Settings().replace_values(outcome=outcome, **settings))


def assert_is_survival(dataset):
    assert dataset.features.names == ("age", "crp")
    np.testing.assert_array_equal(dataset.outcome.times, TIMES)
    np.testing.assert_array_equal(dataset.outcome.values, EVENTS)


@pytest.mark.parametrize(
    ("status", "time"),
    [
        ("death", "days"),
        ("status", "time"),
        ("event", "months"),
        ("OS_STATUS", "OS_MONTHS"),
        ("OS", "OS.time"),
        ("fustat", "futime"),
        ("DEATH_EVENT", "time"),
        ("Died", "Follow-up (years)"),
        ("pfs_event", "PFS"),
        ("relapse", "time to relapse"),
        ("recurrence", "dfs_months"),
        ("stroke", "stroke_time"),
        ("fstat", "lenfol"),
        ("vital_status", "SurvivalTime"),
        ("death", "time_on_study"),
        ("death", "days_from_randomization"),
        ("death", "survival_from_diagnosis_months"),
        ("death", "months_since_surgery_to_death"),
        ("death", "followup_days_total"),
        ("death", "t2death"),
        ("death", "person_years"),
        ("event", "days_at_risk"),
        ("event", "observed_time"),
        ("Tod", "Überlebenszeit"),
        ("cv_death", "time_to_cv_death"),
        ("cancer_death", "os_months"),
        ("cardiac_death", "followup_days"),
        ("local_recurrence", "local_recurrence_days"),
        ("disease_progression", "pfs_months"),
    ],
)
def test_either_column_of_a_pair_gives_survival(status, time):
    for outcome in (status, time):
        dataset = prepare_table({status: EVENTS, time: TIMES}, outcome)
        assert_is_survival(dataset)
        assert "survival_detected" in [note.code for note in dataset.notes]
        assert dataset.flow.columns_set_aside == {"the follow-up time": 1}


@pytest.mark.parametrize(
    "name",
    ["hday", "age_years", "disease_duration", "duration", "prothrombin_time", "protime", "ptime", "diabetes_years",
     "years_of_education", "hospital_days", "time_since_diagnosis", "operation time", "day",
     "time_of_day", "years_since_surgery"],
)  # fmt: skip
def test_an_ordinary_feature_is_no_follow_up(name):
    dataset = prepare_table({"death": EVENTS, name: TIMES, "diabetes": OTHER_EVENTS}, "death")
    assert dataset.outcome.kind == "binary"
    assert dataset.features.names == ("age", "crp", name, "diabetes")


@pytest.mark.parametrize("values", [FEATURES.age, 1990 + TIMES % 20, TIMES % 3, TIMES - 3000])
def test_values_that_are_no_follow_up_stay_a_feature(values):
    assert "years" in prepare_table({"death": EVENTS, "years": values}, "death").features.names


def test_a_diagnosis_is_no_event():
    dataset = prepare_table({"status": np.where(EVENTS, "case", "control"), "time": TIMES}, "status")
    assert (dataset.outcome.kind, dataset.features.names[-1]) == ("binary", "time")


def test_another_outcome_type_keeps_the_partner_out_of_the_features():
    columns = {"death": EVENTS, "days": TIMES}
    for outcome, kind in (("death", "binary"), ("days", "numeric")):
        dataset = prepare_table(columns, outcome, outcome_type=kind)
        assert (dataset.outcome.kind, dataset.features.names) == (kind, ("age", "crp"))
    assert prepare_table(columns, "death", ignore=["days"]).outcome.kind == "binary"
    assert prepare_table(columns, "death", include=["days"]).features.names == ("age", "crp", "days")
    assert prepare_table(columns, "age").features.names == ("crp", "death", "days")


@pytest.mark.parametrize(
    "names",
    [
        ("death", "dtime", "recur", "rtime"),
        ("os_status", "os_months", "pfs_status", "pfs_months"),
        ("DFS", "DFS.time", "OS", "OS.time"),
        ("death", "futime", "pstat", "ptime"),
        ("recur", "rtime", "death", "days"),
        ("death", "days", "dead180", "age_at_death"),
        ("death", "days", "cv_death", "time_to_distant_relapse"),
    ],
)
def test_other_endpoints_are_set_aside(names):
    dataset = prepare_table(dict(zip(names, (EVENTS, TIMES, OTHER_EVENTS, OTHER_TIMES), strict=True)), names[0])
    assert_is_survival(dataset)
    assert any(names[2] in note and names[3] in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("columns", "outcome"),
    [
        ({"dead180": EVENTS, "futime": TIMES}, "dead180"),
        ({"local_recurrence": EVENTS, "os_months": TIMES}, "local_recurrence"),
        ({"relapse": EVENTS, "death": OTHER_EVENTS, "fu_days": TIMES}, "relapse"),
    ],
)
def test_a_status_without_its_own_time_is_binary_without_follow_up_as_a_feature(columns, outcome):
    dataset = prepare_table(columns, outcome)
    assert (dataset.outcome.kind, dataset.features.names) == ("binary", ("age", "crp"))


def test_one_time_in_two_units_is_not_ambiguous():
    assert_is_survival(prepare_table({"death": EVENTS, "months": np.round(TIMES / 30), "days": TIMES}, "death"))


@pytest.mark.parametrize(
    ("name", "censored", "event"),
    [
        ("status", 1, 2),
        ("status", "Alive", "Dead"),
        ("OS_STATUS", "0:LIVING", "1:DECEASED"),
        ("DFS_STATUS", "0:DiseaseFree", "1:Recurred/Progressed"),
        ("censored", 1, 0),
        ("CNSR", 1, 0),
        ("alive", "yes", "no"),
        ("cens", "censored", "event"),
        ("death", False, True),
    ],
)
def test_status_codings(name, censored, event):
    assert_is_survival(prepare_table({name: np.where(EVENTS, event, censored), "time": TIMES}, name))


def test_several_levels_of_censoring():
    status = np.where(EVENTS, "Dead", np.where(OTHER_EVENTS, "Alive", "Lost to follow-up"))
    assert_is_survival(prepare_table({"status": status, "time": TIMES}, "status"))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"status": EVENTS, "time": np.append(TIMES[1:], -4)}, "negative in 1 sample: “119”"),
        ({"status": 0 * EVENTS, "time": TIMES}, "no events"),
        ({"status": 2 - EVENTS, "time": TIMES}, "coded 1/2"),
        ({"cens": EVENTS, "time": TIMES}, "event or censoring"),
        ({"status": EVENTS * (1 + OTHER_EVENTS), "time": TIMES}, "competing causes"),
        ({"status": EVENTS, "os_days": TIMES, "pfs_days": OTHER_TIMES}, "could be in “os_days”"),
    ],
)
def test_an_unclear_outcome_names_the_cause(columns, message):
    with pytest.raises(InputError, match=message):
        prepare_table(columns, next(iter(columns)))


def test_a_chosen_cause_censors_the_others():
    dataset = prepare_table({"status": np.where(EVENTS, 1, 2 * OTHER_EVENTS), "time": TIMES}, "status", event="1")
    assert_is_survival(dataset)
    assert "competing_events" in [note.code for note in dataset.notes]


def test_zero_times_are_kept_and_missing_times_are_counted():
    dataset = prepare_table({"death": EVENTS, "days": np.append([0, np.nan, np.nan], TIMES[3:])}, "death")
    assert dataset.flow.samples_set_aside == {"without a follow-up time": 2}
    assert dataset.outcome.times[0] == 0


def test_the_living_are_censored_at_the_last_contact():
    columns = {"vital_status": EVENTS, "days_to_death": np.where(EVENTS, TIMES, np.nan)}
    with pytest.raises(InputError, match="would be lost"):
        prepare_table(columns, "vital_status", time="days_to_death")
    assert prepare_table(columns, "vital_status").features.names == ("age", "crp")
    columns["days_to_last_follow_up"] = np.where(EVENTS, OTHER_TIMES, TIMES)
    for outcome in columns:
        assert_is_survival(prepare_table(columns, outcome))


def write_dated_table(path, spelling):
    dates = {"diagnosis_date": STARTS, "death_date": ENDS.where(EVENTS > 0), "last_contact": ENDS.where(EVENTS == 0)}
    table = FEATURES.assign(death=EVENTS, **{name: column.dt.strftime(spelling) for name, column in dates.items()})
    table.rename(index="S{}".format).to_csv(path, index_label="sample_id")
    return read_study([path])


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%Y", "%B %d, %Y",
     "%d%b%Y", "%Y%m%d", "%Y/%m/%d 00:00", "%Y年%m月%d日"],
)  # fmt: skip
def test_date_spellings(spelling, tmp_path):
    assert_is_survival(prepare(write_dated_table(tmp_path / "dates.csv", spelling), Settings(outcome="death")))


def test_dates_of_a_data_frame_and_spreadsheet_serials():
    assert_is_survival(prepare_table({"death": EVENTS, "entry": STARTS, "exit": ENDS}, "death"))
    assert_is_survival(prepare_table({"death": EVENTS, "a": STARTS, "b": ENDS}, "death", time="b", start="a"))
    serials = 40_000 + OTHER_TIMES
    assert_is_survival(prepare_table({"death": EVENTS, "start_date": serials, "end_date": serials + TIMES}, "death"))


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        ([f"0{1 + row % 9}/0{1 + row % 7}/2020" for row in range(SAMPLE_COUNT)], "day/month or month/day"),
        (["31/02/2020", *ENDS.dt.strftime("%d/%m/%Y")[1:]], "row “0”, column “end_date” is not a date"),
        (["2001-01-01", *ENDS.dt.strftime("%Y-%m-%d")[1:]], "is before “start_date” in 1 sample"),
    ],
)
def test_unusable_dates_name_the_cause(ends, message):
    with pytest.raises(InputError, match=message):
        prepare_table({"death": EVENTS, "start_date": STARTS, "end_date": ends}, "death")


@pytest.mark.parametrize(
    "settings", [{}, {"outcome_type": "binary"}, {"time": "death_date", "start": "diagnosis_date"}]
)
def test_a_project_repeats_without_its_dates(settings, tmp_path):
    study = write_dated_table(tmp_path / "dates.csv", "%d/%m/%Y")
    result = analyze(study, "death", methods=["evidence"], **settings)
    project = Project(study, result.settings, result)
    for _ in range(2):
        save_project(project, tmp_path / "saved.featint")
        project = open_project(tmp_path / "saved.featint")
        with zipfile.ZipFile(tmp_path / "saved.featint") as archive:
            assert not any(STARTS[0].strftime("%d/%m/%Y").encode() in archive.read(name) for name in archive.namelist())
        assert not project.study.levels
        assert not (project.study.values > TIMES.max()).any()
        assert compare_results(project, analyze(project.study, **dict(build_reproduction_settings(project))))[0]


def test_a_second_cohort_may_record_follow_up_in_another_way():
    first = prepare_table({"death": EVENTS, "days": TIMES}, "days")
    second = create_study(FEATURES.assign(death=EVENTS, entry=STARTS, exit=ENDS))
    assert_is_survival(prepare_second_cohort(second, first, Settings(outcome="days")))
    with pytest.raises(InputError, match="needs a follow-up time"):
        prepare_second_cohort(create_study(FEATURES.assign(death=EVENTS)), first, Settings(outcome="days"))


@pytest.mark.parametrize(
    ("file", "time"),
    [("rotterdam.csv", "days"), ("byar_prostate.csv", "months"), ("colon.csv", "days"),
     ("gbsg2.csv", "days"), ("dlbcl.csv.gz", "years")],
)  # fmt: skip
def test_published_cohorts_are_recognised(shared, file, time):
    study = read_study([shared / "data" / "survival" / file])
    dataset = prepare(study, Settings(outcome=suggest_outcome(study)))
    assert dataset.outcome.time_name == time
    assert len(dataset.features) == len(study.names) - 2
