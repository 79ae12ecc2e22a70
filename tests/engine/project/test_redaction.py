import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import engine
from engine.data.identifiers import are_personal_ids
from engine.errors import InputError
from engine.explain import check_in_second_cohort
from engine.io.dataframes import create_study
from engine.messages import to_message
from engine.project import Project
from engine.project.redaction import redact_project
from engine.project.redaction_plan import format_privacy_notice
from engine.project.reproduction import build_reproduction_settings, compare_results
from engine.results.post_hoc import SearchHistory, SearchRecord
from engine.settings import Settings

METHODS = ["evidence", "lasso"]


def generate_names(count, family="Quill"):
    letters = "bcdfghjklmnpr"
    return [f"A{letters[number % 13]}a {family}{letters[number // 13]}o" for number in range(count)]


@pytest.fixture
def save_and_check_redaction(save_and_open, file):
    """Save and reopen a project, asserting that it reproduces exactly and that its bytes contain none of `secrets`."""

    def save_and_check_redaction(project, *secrets):
        opened = save_and_open(project)
        with zipfile.ZipFile(file) as archive:
            unpacked = file.read_bytes() + b"".join(map(archive.read, archive.namelist()))
        assert b"S001" in unpacked or opened.study.has_masked_ids or opened.study.repeated_id
        for secret in ("Okonkwo", *secrets):
            assert (secret.encode() if isinstance(secret, str) else np.float64(secret).tobytes()) not in unpacked, (
                secret
            )
        reproduced = engine.analyze(opened.analysed_study, **dict(build_reproduction_settings(opened, threads=1)))
        assert compare_results(project, reproduced)[0]
        assert reproduced.notes == opened.result.notes
        return opened

    return save_and_check_redaction


def test_ignored_columns_are_redacted(patients, write_tables, analyse_files, save_and_check_redaction):
    clinic = patients.assign(
        name=generate_names(150),
        mrn=np.arange(150) * 7 + 88_000_001,
        dob=[f"1931-03-{day % 28 + 1:02}" for day in range(150)],
        address=[f"{number} {('Elm', 'Yew')[number % 2]}" for number in range(150)],
        guardian=generate_names(150, "Thorn"),  # only set aside, as free text
        hiv=["reactive", "clear"] * 75,
    )
    genes = pd.DataFrame({"apoe": 4.125 + np.arange(150), "brca": ["carrier", "wild type"] * 75}, patients.index)
    paths = write_tables(clinic=clinic, genes=genes)
    with paths[0].open("a") as text:
        text.write("Mrs Larkspur withdrew her consent\n")
    project = analyse_files(paths, ignore=["hiv", "genes"], methods=METHODS)
    assert "Larkspur" in " ".join(project.study.notes) and "Larkspur" not in " ".join(project.result.notes)
    secrets = ("Quill", "Thorn", "1931", "Elm", "Yew", "reactive", "carrier", "Larkspur", 88_000_008, "88000008", 5.125)
    opened = save_and_check_redaction(project, *secrets)
    assert opened.study.names == project.study.names
    assert "patient data" in (notice := format_privacy_notice(project)) and "“name”" in notice
    assert format_privacy_notice(opened) == notice
    for changes in ({"include": ["name"]}, {"covariates": ["hiv"]}, {"outcome": "guardian"}):
        with pytest.raises(InputError, match="saved without the cells"):
            build_reproduction_settings(opened, **changes)
    assert build_reproduction_settings(opened, ignore=["age"]).ignore == ("hiv", "genes", "age")


@pytest.mark.parametrize("settings", [{}, {"subject": "patient_id"}, {"independent": True}, {"subject": "carer"}])
@pytest.mark.parametrize("code", ["MRN77{:03}".format, lambda number: 77_000_000 + number])
def test_subject_is_pseudonymised(settings, code, patients, write_tables, analyse_files, save_and_check_redaction):
    subjects = np.random.default_rng(0).permutation(150) // 3
    clinic = patients.assign(patient_id=list(map(code, subjects)))
    if settings.get("subject") == "carer":
        clinic["carer"] = np.array(generate_names(30))[subjects % 30]
    project = analyse_files(write_tables(clinic=clinic), methods=METHODS, **settings)
    opened = save_and_check_redaction(project, "MRN77", "7700000", 77_000_001, "Quill")
    detected = build_reproduction_settings(
        opened, subject=None, independent=False, ignore=["carer"] * ("carer" in clinic)
    )
    assert (
        engine.analyze(opened.study, **dict(detected.replace_values(methods=["evidence"]))).dataset.patient_count == 50
    )


@pytest.mark.parametrize("visits", [1, 2])
def test_personal_ids_are_pseudonymised(visits, patients, write_tables, analyse_files, save_and_check_redaction):
    named = patients.set_axis(pd.Index(np.repeat(generate_names(150 // visits), visits), name="Patient"))
    paths = write_tables(clinic=named, diet=named[["age"]].iloc[4::visits].set_axis(["salt"], axis=1))
    left_out = engine.read_study(paths).ids[9]
    project = analyse_files(paths, leave_out_samples=[left_out], methods=METHODS)
    opened = save_and_check_redaction(project, "Quill")
    assert opened.settings.leave_out_samples == (opened.study.ids[9],)
    assert "look like names" in format_privacy_notice(opened)

    looks = SearchHistory()
    looks.switch_study(opened.looks)
    assert looks.record_search(
        engine.analyze(project.study, "outcome", involving="iron", methods=["evidence"]), project.study
    ).chosen_after_look


def test_pseudonyms_preserve_repeated_visits(patients, write_tables, analyse_files, save_and_check_redaction):
    ids = [f"Quill{number}_{visit}" for number in np.random.default_rng(0).permutation(75) for visit in "ab"]
    project = analyse_files(write_tables(clinic=patients.set_axis(pd.Index(ids, name="Patient name"))), methods=METHODS)
    assert save_and_check_redaction(project, "Quill").result.dataset.patient_count == 75


def test_removed_file_leaves_no_ignored_values(patients, write_tables, analyse_files, save_and_check_redaction):
    paths = write_tables(clinic=patients, genes=patients[[]].assign(brca=["carrier", "wild type"] * 75))
    before = analyse_files(paths, ignore=["genes"], methods=METHODS)
    now = {"study": engine.read_study(paths[:1]), "settings": before.settings.replace_values(ignore=[])}
    save_and_check_redaction(replace(before, earlier_study=before.study, **now), "carrier")


def test_personal_id_detection():
    for ids in (["Ada Quill", "Bo Thorn"], ["山田", "佐藤"], ["a1@x.org", "b2@x.org"], ["Quill", "Quill (2)"]):
        assert are_personal_ids(ids)
    assert are_personal_ids(["Quill1950", "Thorn1961"], "Patient name")
    for ids in (["S001", "S002"], ["1", "2"], ["sample 1", "sample 2"], ["ERR12.a", "Case_4"], ["P1 (2)"]):
        assert not are_personal_ids(ids, "Sample name")
    assert not are_personal_ids(["S001", "S002"], "Name")
    assert are_personal_ids([f"{name.split()[1]}_v1" for name in generate_names(150)], "Sample")
    assert are_personal_ids(
        [f"{family}{given}_1" for family in ("佐藤", "鈴木", "高橋", "田中") for given in "太花明"], "検体"
    )
    assert not are_personal_ids(
        [f"{arm}_{site}_{k}" for arm in ("Case", "Control") for site in ("Gut", "Skin") for k in range(9)]
    )


def test_ignored_taxa_and_energy_are_kept_when_required(
    patients, write_tables, analyse_files, save_and_check_redaction
):
    taxa = [f"k__Bacteria;p__P;c__C;o__O;f__F{number % 2};g__G{number}" for number in range(5)]
    counts = pd.DataFrame(np.random.default_rng(0).poisson(40, (150, 5)), patients.index, taxa)
    diet = pd.DataFrame(np.random.default_rng(1).gamma(9, 9, (150, 2)), patients.index, ["kcal", "fat"])
    paths = write_tables(clinic=patients, gut=counts, diet=diet)
    project = analyse_files(paths, ignore=[taxa[0], "kcal"], energy={"diet": "kcal"}, methods=METHODS)
    assert not save_and_check_redaction(project).study.withheld
    assert "Ignored but kept" in format_privacy_notice(project) and "“kcal”" in format_privacy_notice(project)
    assert save_and_check_redaction(analyse_files(paths, ignore=["gut"], methods=METHODS)).study.withheld == set(taxa)


def test_column_ignored_after_run_is_redacted_after_rerun(
    patients, write_tables, analyse_files, save_and_check_redaction
):
    paths = write_tables(clinic=patients.assign(hiv=["reactive", "clear"] * 75, weight=np.arange(150) + 70.0625))
    first = analyse_files(paths, methods=METHODS)
    pending = replace(first, settings=first.settings.replace_values(ignore=["hiv", "weight"]))
    assert "until you run again" in format_privacy_notice(pending)
    save_and_check_redaction(pending)
    second = analyse_files(paths, ignore=["hiv", "weight"], methods=METHODS)
    save_and_check_redaction(replace(second, looks=(SearchRecord.from_result(first.result),)), "reactive", 71.0625)


def test_replication_stores_no_names(patients, write_tables, analyse_files, save_and_check_redaction):
    project = analyse_files(write_tables(clinic=patients.iloc[:100]), methods=METHODS)
    second = patients.iloc[100:].set_axis(generate_names(50)).assign(outcome=[None, *patients["outcome"].iloc[101:]])
    replication = check_in_second_cohort(project.result, second)
    assert "1 sample set aside, without an outcome: [redacted]." in replication.notes
    save_and_check_redaction(replace(project, replication=replication), "Quill")


def test_sparse_free_text_is_redacted_under_any_column_name(
    patients, write_tables, analyse_files, save_and_check_redaction
):
    remarks = ["rang Mrs Larkspur", "佐藤さんの妻に電話", "moved away", "moved away", *[None] * 146]
    project = analyse_files(write_tables(clinic=patients.assign(misc=remarks)), methods=METHODS)
    assert save_and_check_redaction(project, "Larkspur", "佐藤").study.withheld == {"misc"}


def test_phone_number_ids_are_redacted(patients, write_tables, analyse_files, save_and_check_redaction):
    phones = pd.Index([f"090-5550-{1000 + 37 * number}" for number in range(150)], name="Phone")
    assert save_and_check_redaction(
        analyse_files(write_tables(clinic=patients.set_axis(phones)), methods=METHODS), "090-5550"
    ).study.has_masked_ids


def test_stored_read_error_contains_no_names(patients, write_tables, save_and_open):
    study = engine.read_study(
        write_tables(clinic=patients, diet=patients[["age"]].set_axis(generate_names(150)).add_suffix(" 2"))
    )
    assert "Quill" in study.problem.cause
    cause = save_and_open(Project(study, Settings())).study.problem.cause
    assert cause.code == "no_shared_ids" and "Quill" not in repr(vars(cause))


def test_record_numbers_in_literal_notes_are_redacted():
    table = pd.DataFrame({"a": np.arange(20) / 2, "b": np.arange(20) % 3}, np.arange(20) * 7919 + 123456789)
    study = replace(create_study(table), notes=(to_message("1 sample set aside, without “a”: “123456789”."),))
    assert redact_project(Project(study, Settings())).study.notes == ("1 sample set aside, without “a”: “…”.",)
