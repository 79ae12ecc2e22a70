from itertools import permutations

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.errors import InputError

IDS = st.lists(st.sampled_from([f"p{number}" for number in range(8)]), unique=True).map(lambda ids: [*ids, "both"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(IDS, IDS, IDS)
def test_join_matches_pandas_outer_join(read_files, first, second, third):
    tables = [
        pd.DataFrame({name: range(len(ids))}, pd.Index(ids, name="id"), dtype=float)
        for name, ids in zip("abc", (first, second, third), strict=True)
    ]
    study = read_files({f"{table.columns[0]}.csv": table.to_csv() for table in tables})
    pd.testing.assert_frame_equal(study.table.sort_index(), pd.concat(tables, axis=1).sort_index())
    assert study.blocks == {"a": "a", "b": "b", "c": "c"}
    assert set(study.sources[0].unmatched) == set(first) - (set(second) & set(third))


def test_many_to_one_join_is_independent_of_file_order(read_files):
    files = {
        "gut.csv": ",s1,s2,s3\nalpha,1,2,3\nbeta,4,5,6\n",
        "samples.csv": "sample,patient,visit\ns1,p1,1\ns2,p1,2\ns3,p2,1\n",
        "patients.csv": "patient,age\np2,60\np1,30\n",
    }
    for order in permutations(files):
        table = read_files({name: files[name] for name in order}).table.sort_index()
        assert table.index.tolist() == ["s1", "s2", "s3"], order
        assert table[["alpha", "age", "patient"]].values.tolist() == [[1, 30, "p1"], [2, 30, "p1"], [3, 60, "p2"]]


def test_shared_numeric_first_column_is_join_key(read_files):
    study = read_files({"a.csv": "Akte,x\n101,1\n105,2\n230,3\n", "b.csv": "Akte,y\n230,3\n101,1\n105,2\n"})
    assert (study.ids, study.values.tolist()) == (("101", "105", "230"), [[1, 1], [2, 2], [3, 3]])


def test_repeated_ids_are_reported_and_joined(read_files):
    visits = "id,visit,x\na,1,1\na,2,2\nb,1,3\nb,2,4\nc,1,5\n"
    study = read_files({"visits.csv": visits, "people.csv": "id,age\nb,60\na,30\nc,40\n"})
    assert (study.repeated_id, study.sources[0].duplicates) == ("id", ("a", "b"))
    assert study.to_export_table()[["id", "age"]].values.tolist() == [
        ["a", 30],
        ["a", 30],
        ["b", 60],
        ["b", 60],
        ["c", 40],
    ]
    study = read_files({"visits.csv": visits, "lab.csv": "id,visit,y\nb,2,40\na,1,10\nb,1,30\na,2,20\nc,1,50\n"})
    assert (study.get_column("y") == 10 * study.get_column("x")).all()
    with pytest.raises(InputError, match="on several rows both"):
        read_files({"visits.csv": visits, "lab.csv": "id,y\na,1\na,2\nb,3\nc,4\n"}).raise_if_invalid()


@pytest.mark.parametrize(
    "spellings", [["p 01", "007", "1.10", "12-b"], ["P01", "7", "1.1", "X12.B"], ["P1", "X007", "X1.10", "12-B"]]
)
def test_id_repair_is_applied_only_when_accepted(read_files, spellings):
    ids = ["P01", "007", "1.10", "12-B"]
    files = {
        name: f"id,{name[0]}\n" + "".join(f"{sample},{row}\n" for row, sample in enumerate(samples))
        for name, samples in (("a.csv", ids), ("b.csv", spellings))
    }
    proposed = read_files(files)
    assert proposed.sources[1].repairs == {b: a for a, b in zip(ids, spellings, strict=True) if a != b}
    assert len(proposed.ids) > 4
    repaired = read_files(files, repair_ids=True)
    assert list(repaired.ids) == ids
    assert (repaired.get_column("a") == repaired.get_column("b")).all()


def test_ambiguous_id_repair_is_skipped(read_files):
    study = read_files({"a.csv": "id,a\n07,1\n007,2\nq,3\n", "b.csv": "id,b\n7,1\nq,2\n"}, repair_ids=True)
    assert (study.sources[1].repairs, study.sources[1].unmatched) == ({}, ("7",))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("id,b\nx,1\ny,2\n", "share no sample ids"),
        ("b,c\n1.5,1\n2.5,2\n", "no column of ids"),
        ("id,b\nP,1\n", "repair"),
    ],
)
def test_files_without_shared_ids_are_rejected(read_files, other, cause):
    with pytest.raises(InputError, match=cause):
        read_files({"a.csv": "id,a\np,1\nq,2\n", "b.csv": other}).to_export_table()


def test_shared_column_is_merged_only_if_values_agree(read_files):
    study = read_files({"a.csv": "id,outcome,Na\np,yes,1\nq,no,2\n", "b.csv": "id,outcome,Na\nq,No,140\np,Yes,138\n"})
    assert study.names == ("outcome", "Na", "Na (b)")
    assert study.get_column("Na (b)").tolist() == [138, 140]


def test_taxonomy_and_groups_are_attached(read_files):
    study = read_files(
        {
            "counts.csv": "sample,ASV1,ASV2\ns1,1,2\ns2,3,4\n",
            "taxa.csv": ",Kingdom,Phylum,Class\nASV1,Bacteria,Bacillota,Clostridia\nASV2,Bacteria,Bacteroidota,NA\n",
            "sets.tsv": "ASV1\tbutyrate\nASV2\tpropionate\n",
        }
    )
    assert study.taxa == {"ASV1": ("Bacteria", "Bacillota", "Clostridia"), "ASV2": ("Bacteria", "Bacteroidota", "")}
    assert study.groups == {"ASV1": ("butyrate",), "ASV2": ("propionate",)}
    assert study.ids == ("s1", "s2")


@pytest.mark.parametrize(
    "groups", ["Group,Feature\nfats,a\nfats,b\n", "feature,remark,pathway\na,checked,fats\nb,,fats\n"]
)
def test_groups_columns_are_located_by_header(read_files, groups):
    study = read_files({"values.csv": "id,a,b,c\nP1,1,2,3\nP2,4,5,6\n", "groups.csv": groups})
    assert (study.ids, study.groups) == (("P1", "P2"), {"a": ("fats",), "b": ("fats",)})


def test_sample_labels_are_not_detected_as_groups(read_files):
    study = read_files(
        {"values.csv": "name,a,b,c\nx1,1,2,3\nx2,4,5,6\n", "labels.csv": "who,group\na,ill\nb,well\nc,ill\n"}
    )
    assert (study.ids, study.names) == (("a", "b", "c"), ("x1", "x2", "group"))
