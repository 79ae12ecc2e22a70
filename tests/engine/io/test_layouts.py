"""Laboratory exports, on invented tables."""

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.errors import InputError
from engine.io.sources import read_study


def join_lines(text, separator=","):
    return "".join(line.replace(",", separator) + "\n" for line in text.split(" / "))


@settings(max_examples=20, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 1000), separator=st.sampled_from(",;\t"))
def test_long_table_equals_pandas_pivot(read_files, seed, separator):
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([[f"{number:03}" for number in range(8)], ["Na", "K", "CRP", "Urea"]])
    table = index.to_frame(name=["patient_id", "test"]).assign(result=rng.normal(5, 1, 32).round(2))
    table = table.sample(28, random_state=seed)
    text = table.to_csv(index=False, sep=separator, decimal="," if separator == ";" else ".")
    expected = table.pivot(index="patient_id", columns="test", values="result")
    study = read_files(text)
    np.testing.assert_array_equal(study.table.loc[expected.index, expected.columns], expected)


def test_long_table_keeps_units_replicates_limits_and_sample_columns(read_files):
    study = read_files(
        join_lines(
            "sample_id,status,analyte,value,unit,LOD / a1,ill,Glc,5,mM,1 / a1,ill,CRP,<LOD,mg/L,0.4"
            " / a1,ill,crp,9,mg/L,0.4 / a2,well,Glc,90,mg/dL,1 / a2,well,CRP,3,mg/L,0.4"
        )
    )
    assert (study.names[:4], study.repeated_id) == (("status", "Glc (mM)", "CRP", "Glc (mg/dL)"), "sample_id")
    assert study.get_column("CRP").tolist() == [0.2, 9, 3]
    assert "status" not in study.ignored


def test_long_table_has_a_row_for_each_visit(read_files):
    rows = [
        f"p{patient},{visit},{test},{patient}{visit}{number}"
        for number, test in enumerate(["K", "Cl", "Urea"])
        for patient in (1, 2)
        for visit in ((2, 1) if test == "Cl" else (1, 2))
    ]
    study = read_files(join_lines(" / ".join(["patient,visit,test,result", *rows])))
    assert study.table[["visit", "K", "Cl"]].to_numpy().tolist()[:2] == [[1, 110, 111], [2, 120, 121]]


def test_olink_table_with_unequal_panels_is_pivoted(read_files):
    study = read_files(join_lines("SampleID,Assay,NPX / s1,IL6,1 / s1,TNF,2 / s1,HGF,3 / s2,IL6,4"))
    np.testing.assert_array_equal(study.values, [[1, 2, 3], [4, np.nan, np.nan]])


def test_long_table_with_blank_ids_is_refused(read_files):
    with pytest.raises(InputError, match="4 lack “patient”"):
        read_files(join_lines("patient,test,result / p1,K,1 / ,Cl,2 / ,Ca,3 / p2,K,4 / ,Cl,5 / ,Ca,6"))


@pytest.mark.parametrize(
    "text",
    [
        "id,test,result,bmi / a,A,1,20 / a,B,2,21 / a,C,3,22 / b,A,4,23 / b,B,5,24 / b,C,6,25",
        "id,test,result / a,pre,1 / a,post,2 / b,pre,3 / b,post,4 / c,pre,5 / c,post,6",
        "patient,family id,gene,result / p1,f1,A,1 / p2,f1,B,0 / p3,f1,C,1 / p4,f2,A,0 / p5,f2,B,1 / p6,f2,C,1",
        "id,protein,value / a,1,9 / a,2,8 / a,3,7 / b,1,6 / b,2,5 / b,3,4",
        "crp,ldl,hdl / LOD,1,2 / 1.5,2,3 / 2.5,3,4 / 3.5,4,5 / 4.5,5,6 / LOQ,6,7",
        "outcome,ldl,hdl / Failure,1,2 / Failure,2,3 / Failure,3,4 / Failure,4,5 / Failure,5,6 / Success,6,7",
        "id,Ala Peak area,Gly Peak area / a,1,2 / b,2,3 / c,3,4 / d,4,5 / e,5,6 / f,6,7",
    ],
)
def test_wide_table_is_left_as_it_is(read_files, text):
    study = read_files(join_lines(text))
    assert len(study.ids) == 6
    assert study.to_export_table().columns.tolist()[-2:] == text.split(" / ")[0].split(",")[-2:]


def test_redcap_instances_get_the_other_fields_of_their_record(read_files):
    study = read_files(
        join_lines(
            "record_id,redcap_repeat_instrument,redcap_repeat_instance,dx,crp,labs_complete / 1,,,case,,"
            " / 1,labs,1,,2.5,2 / 1,labs,2,,3.5,2 / 2,,,control,, / 2,labs,1,,4.5,0 / 3,,,case,,"
        )
    )
    assert study.table["dx"].tolist() == ["case", "case", "control", "case"]
    np.testing.assert_array_equal(study.get_column("crp"), [2.5, 3.5, 4.5, np.nan])
    assert (set(study.names) - study.ignored.keys(), study.repeated_id) == ({"dx", "crp"}, "record_id")


def test_biocrates_limits_and_classes_are_used(read_files):
    text = join_lines(
        "Plate Bar Code,Sample Bar Code,Measurement Time,Ala,C0 / ,,Class,Amino acids,Carnitines / Blue:,,LOD 1,2,4"
        " / ,,,HMDB1,HMDB2 / ,,LLOQ,6,8 / P1,71,9:00,< LOD,30 / P1,72,9:05,20,< LLOQ / P1,73,9:10,25,35"
    )
    study = read_files(text)
    assert (study.ids, study.values[:, -2:].T.tolist()) == (("71", "72", "73"), [[1, 20, 25], [30, 4, 35]])
    assert study.groups == {"Ala": ("Amino acids",), "C0": ("Carnitines",)}
    assert read_files({"t.csv": text, "g.csv": "feature,group\nAla,mine\n"}).groups == {"Ala": ("mine",)}


def test_olink_wide_rows_are_not_samples(read_files):
    study = read_files(
        join_lines("NPX data,, / Panel,A,A / Assay,IL6,TNF / OlinkID,OID1,OID2 / ,, / s1,1,2 / s2,3,4 / ,, / LOD,1,1")
    )
    assert (study.ids, study.names, study.values.tolist()) == (("s1", "s2"), ("IL6", "TNF"), [[1, 2], [3, 4]])


def test_msdial_skips_averages_and_numbers_unknown_peaks(read_files):
    study = read_files(
        join_lines(
            ",,,Class,ill,well,ill / ,,,Batch ID,1,1,Average / Alignment ID,Metabolite name,Ontology,Spectrum,s1,s2,ill"
            " / 0,Alanine,Amino acids,x,1,2,1 / 1,Unknown,null,x,3,4,3"
        )
    )
    assert (study.ids, study.names) == (("s1", "s2"), ("Class", "Batch ID", "Alanine", "Unknown (1)"))
    assert (list(study.ignored), study.groups) == (["Batch ID"], {"Alanine": ("Amino acids",)})


def test_humann_keeps_totals_and_removes_the_suffix(read_files):
    text = "# Gene Family,s1_Abundance-RPKs,s2_Abundance-RPKs / UNMAPPED,9,8 / K1,3,4 / K1|g__A.s__B,3,4 / K2,5,6"
    study = read_files({"h.tsv": join_lines(text, "\t")})
    assert (study.ids, study.names, list(study.ignored)) == (("s1", "s2"), ("UNMAPPED", "K1", "K2"), ["UNMAPPED"])


def test_metaphlan_profiles_are_merged(read_files):
    header = "#mpa_v30 / #clade_name,NCBI_tax_id,relative_abundance / k__Bacteria,2,100 / "
    files = {
        "s1_profile.txt": join_lines(header + "k__Bacteria|p__A,2|1,100", "\t"),
        "s2_profile.txt": join_lines(header + "k__Bacteria|p__B,2|3,70 / k__Bacteria|p__A,2|1,30", "\t"),
        "patients.csv": "id,dx\ns1,case\ns2,control\n",
    }
    study = read_files(files)
    assert (study.ids, study.problem, len(study.sources)) == (("s1", "s2"), None, 3)
    assert study.values[:, :3].tolist() == [[100, 100, 0], [100, 30, 70]]
    with pytest.raises(InputError, match="different databases"):
        read_files(files | {"s3.txt": files["s1_profile.txt"].replace("v30", "v31")})


@pytest.mark.parametrize("compression", ["gzip", "bzip2", "xz", None])
def test_r_data_frames_are_read(tmp_path, compression):
    table = pd.DataFrame(
        {
            "crp": [1.5, np.nan, 3],
            "age": pd.array([30, 40, None], "Int32"),
            "arm": pd.Categorical(list("zaz"), ["z", "a"]),
        },
        index=pd.Index(["s1", "s2", "s3"], dtype=object),
    )
    rdata.write_rds(tmp_path / "t.rds", table, compression=compression)
    rdata.write_rda(tmp_path / "t.RData", {"seed": np.array([1.0]), "cohort": table}, compression=compression)
    for path in tmp_path / "t.rds", tmp_path / "t.RData":
        study = read_study([path])
        assert (study.ids, study.levels) == (("s1", "s2", "s3"), {"arm": ("z", "a")})
        np.testing.assert_array_equal(study.values.T, [[1.5, np.nan, 3], [30, 40, np.nan], [0, 1, 0]])
        path.write_bytes(path.read_bytes()[:-40])
        with pytest.raises(InputError, match="truncated"):
            read_study([path])
