"""All names, numbers and dates here are simulated."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import engine
from engine.data.identifiers import Identifier, are_personal_ids, classify_text, find_identifier_columns
from engine.export import write_results
from engine.io.dataframes import create_study
from engine.preprocessing import prepare
from engine.settings import Settings

GIVEN = ["Zebulon", "Ottoline", "Ignatius", "Perpetua", "Barnaby", "Isolde", "Lysander", "Marisol", "Thaddeus", "Una"]
FAMILY = ["Quill", "Thorne", "Larkspur", "O'Dowd", "van Wyk"]
FULL_NAMES = [f"{given} {family}" for given, family in product(GIVEN, FAMILY)]
BIRTH_DATES = pd.Timestamp("1925-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 25_000, 150), "D")


def make_table(row_count, **columns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)).round(3), columns=["iron", "zinc", "outcome"])
    return table.assign(**columns).set_axis(pd.Index([f"S{row}" for row in range(row_count)], name="sample"))


def classify_numbers(**columns):
    return find_identifier_columns(list(columns), np.column_stack(list(columns.values())).astype(float), {})


@pytest.fixture(params=["file", "data frame"])
def read_table(request, tmp_path):
    def read_table(table):
        table.to_csv(tmp_path / "clinic.csv")
        return engine.read_study([tmp_path / "clinic.csv"]) if request.param == "file" else create_study(table)

    return read_table


@pytest.mark.parametrize("heading", ["Patient's name", "Patientenname", "V7", "Hasta"])
def test_repeated_names_are_the_subject(read_table, heading):
    dataset = prepare(read_table(make_table(300, **{heading: FULL_NAMES * 6})), Settings(outcome="outcome"))
    assert (dataset.features.names, dataset.patient_count) == (("iron", "zinc"), 50)


@pytest.mark.parametrize(("repeat_count", "expected_subject"), [(1, None), (6, "Nachname")])
def test_given_and_family_name_are_one_key(read_table, repeat_count, expected_subject):
    given, family = zip(*list(product(GIVEN, FAMILY)) * repeat_count, strict=True)
    dataset = prepare(read_table(make_table(len(given), Vorname=given, Nachname=family)), Settings(outcome="outcome"))
    assert (dataset.features.names, dataset.patient_count) == (("iron", "zinc"), 50)
    assert dataset.flow.subject == expected_subject


@pytest.mark.parametrize(
    "columns",
    [
        {"Surgeon": FULL_NAMES[:15] * 10},
        {"Hospital number": [1001, 1002, 1003] * 50},
        {"V7": ["Anna Weber", "John Smith", "Maria Rossi"] * 50},
        {"Surname": FAMILY * 30, "DOB": BIRTH_DATES},
        {"V7": FULL_NAMES[:20] * 2 + [None] * 110},
    ],
)
def test_staff_shared_and_sparse_names_are_not_the_subject(read_table, columns):
    dataset = prepare(read_table(make_table(150, **columns)), Settings(outcome="outcome"))
    assert (dataset.features.names, dataset.patient_count) == (("iron", "zinc"), 150)


@pytest.mark.parametrize("heading", ["Patient's name", "Patient name", "Hasta"])
def test_repeated_names_in_the_first_column_are_the_subject(tmp_path, heading):
    make_table(300).set_axis(pd.Index(FULL_NAMES * 6, name=heading)).to_csv(tmp_path / "clinic.csv")
    dataset = prepare(engine.read_study([tmp_path / "clinic.csv"]), Settings(outcome="outcome"))
    assert (dataset.features.names, dataset.patient_count) == (("iron", "zinc"), 50)


def test_repeated_record_numbers_are_the_subject(read_table):
    numbers = np.tile(np.random.default_rng(0).integers(10**8, 10**9, 50), 6)
    dataset = prepare(read_table(make_table(300, Personnummer=numbers)), Settings(outcome="outcome"))
    assert (dataset.features.names, dataset.patient_count) == (("iron", "zinc"), 50)


@pytest.mark.parametrize(
    "levels",
    [
        FULL_NAMES,
        [name.upper() for name in FULL_NAMES],
        [f"{name} ({1930 + index})" for index, name in enumerate(FULL_NAMES)],
        [f"{family}, {given[0]}." for given, family in product(GIVEN, FAMILY)],
        ["john quill", "mary thorne", "peter larkspur", "una smith"],
        ["Müller", "Schmidt", "Weber", "Fischer", "Eberle"],
        ["Иванов", "Петрова", "Шевченко", "Сидоров"],
        ["佐藤太郎", "鈴木 花子", "田中一郎", "山本明"],
        ["王伟", "李娜", "张秀英", "刘洋"],
        ["김민준", "이서연", "박지훈"],
        ["محمد الخطيب", "فاطمة النجار", "خالد منصور"],
    ],
)
def test_names_are_found_by_value(levels):
    assert classify_text("V7", levels) is Identifier.NAME


@pytest.mark.parametrize(
    "levels",
    [
        "Heart Failure,Atrial Fibrillation,Crohn Disease,Ulcerative Colitis,Wilson Disease,Multiple Sclerosis,"
        "Breast Cancer,Bipolar Disorder,Pulmonary Embolism,Sleep Apnea,Lupus Nephritis,Celiac Sprue",
        "Metformin,Aspirin,Warfarin,Insulin Glargine,Lisinopril,Digoxin,Heparin,Morphine,Codeine,Lithium,Folic Acid",
        "Boston,New York,San Diego,Los Angeles,Charlotte,Austin,Lincoln,Las Vegas,Denver,El Paso,Seattle",
        "St Mary,St Thomas,St George,John Radcliffe Hospital,Queen Elizabeth Hospital",
        "Escherichia coli,Mus musculus,Homo sapiens,Candida albicans,Danio rerio,Bos taurus,Sus scrofa,Gallus gallus,"
        "Ovis aries,Felis catus",
        "White,Black,Asian,Native American,Pacific Islander",
        "高血压,糖尿病,冠心病,胃癌,肺炎",
    ],
)
def test_categories_are_not_names(levels):
    assert classify_text("V7", levels.split(",")) is None


@pytest.mark.parametrize("heading", ["Social Security Number", "Patient MRN", "Chart #", "Personnummer", "V7"])
@pytest.mark.parametrize("digit_count", [8, 9, 10])
def test_record_numbers_are_ignored(read_table, heading, digit_count):
    low, rng = 10 ** (digit_count - 1), np.random.default_rng(digit_count)
    for numbers in rng.integers(low, 10 * low, 150), 4 * low + rng.choice(50_000, 150, replace=False):
        assert read_table(make_table(150, **{heading: numbers})).ignored == {heading: Identifier.RECORD_NUMBER}
        assert are_personal_ids(list(map(str, numbers)), heading)


@pytest.mark.parametrize("seed", range(20))
def test_large_measurements_are_kept(seed):
    rng = np.random.default_rng(seed)
    assert not classify_numbers(**{"Diagnosis code": rng.choice(rng.integers(10**7, 10**9, 30), 150)})
    assert not classify_numbers(V7=rng.lognormal(18, rng.uniform(0.1, 1.5), 150).round())
    assert not classify_numbers(**{"Number of reads": rng.integers(10**7, 10**8, 150)})
    assert not classify_numbers(**{f"M{index}": rng.integers(10**7, 10**9, 150) for index in range(3)})
    assert not classify_numbers(**{name: rng.integers(10**7, 10**9, 150) for name in GIVEN})


@pytest.mark.parametrize("date_format", ["%Y%m%d", "%d%m%Y", "%m%d%Y"])
def test_packed_dates_are_found_under_any_heading(date_format):
    assert classify_numbers(V7=BIRTH_DATES.strftime(date_format).astype(int)) == {"V7": Identifier.DATE}


@pytest.mark.parametrize("heading", ["D.O.B.", "Geburtsdatum", "Date of birth", "born"])
def test_day_serials_are_dates_under_a_birth_heading(heading):
    for epoch in ("1899-12-30", "1960-01-01"):
        assert classify_numbers(**{heading: (BIRTH_DATES - pd.Timestamp(epoch)).days}) == {heading: Identifier.DATE}
    assert not classify_numbers(born=BIRTH_DATES.year, birth=np.random.default_rng(0).normal(3300, 500, 150).round())


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_and_filtered_row_counters_are_detected(seed):
    rng = np.random.default_rng(seed)
    for numbers in np.arange(1, 151), rng.permutation(150), rng.choice(np.arange(1, 400), 150, replace=False):
        assert classify_numbers(V7=numbers) == {"V7": Identifier.CODE}
    assert classify_numbers(rownames=np.sort(rng.choice(9000, 40, replace=False)))
    for high in (60, 1000, 100_000):
        assert not classify_numbers(V7=np.sort(rng.integers(0, high, 150)), V8=rng.integers(0, high, 150))


def generate_words(count):
    syllables = ["bo", "gu", "ke", "ru", "vi"]
    return ["".join(parts).title() for parts in product(syllables, repeat=3)][:count]


@pytest.mark.parametrize("spell", [str.title, str.lower, str.upper])
@pytest.mark.parametrize(("word_count", "row_count"), [(50, 6), (25, 12), (100, 2)])
def test_unlisted_words_on_few_rows_each_are_the_subject(spell, word_count, row_count):
    rng = np.random.default_rng(0)
    words = np.repeat(list(map(spell, generate_words(word_count))), row_count)
    table = pd.DataFrame({"a": rng.normal(size=len(words)), "b": rng.normal(size=len(words)), "xyz": words})
    dataset = prepare(create_study(table.assign(y=rng.integers(0, 2, len(words)))), Settings(outcome="y"))
    assert dataset.features.names == ("a", "b")
    assert dataset.subjects.tolist() == np.unique(words, return_inverse=True)[1].tolist()


@pytest.mark.parametrize(("heading", "counts"), [("country", [6] * 50), ("xyz", [200] + [3] * 49), ("xyz", [40] * 50)])
def test_words_distributed_like_categories_are_kept(heading, counts):
    assert not create_study(pd.DataFrame({heading: np.repeat(generate_words(50), counts)})).ignored


def test_names_that_are_adjusted_for_reach_no_export(tmp_path):
    rng, names = np.random.default_rng(0), generate_words(6)
    table = pd.DataFrame(rng.normal(size=(120, 3)), columns=["a", "b", "y"]).assign(Name=np.repeat(names, 20))
    table["y"] += np.repeat(np.arange(6), 20)
    result = engine.analyze(table, "y", covariates=["Name"], methods=["lasso"])
    write_results(result, tmp_path)
    text = "".join(path.read_text(encoding="utf-8") for path in tmp_path.rglob("*.*"))
    assert "level 6" in text
    assert not any(name in text for name in names)
