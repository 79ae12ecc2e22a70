"""Files as their tools wrote them, against readings that were checked with other readers."""

import zipfile

import pandas as pd
import pytest

from engine.io.sources import read_study
from engine.settings.reading import FileChoices


@pytest.fixture
def read_public_files(shared):
    return lambda *names, **choices: read_study([shared / "data/formats" / n for n in names], FileChoices(**choices))


def count_values(column):
    return column.value_counts().to_dict()


def test_plain_tables_match_pandas(shared):
    for path in (shared / "data/tables").iterdir():
        if ".groups" not in path.name:
            expected = pd.read_csv(path, index_col=0)
            study = read_study([path])
            assert list(study.ignored) == ["unclassified_Streptophyta"] * ("colombia" in path.name)
            pd.testing.assert_frame_equal(study.table, expected, check_dtype=False, check_categorical=False)


@pytest.mark.parametrize(
    ("name", "cell", "sample_total", "total"),
    [("qiime2_feature-table.tsv", 3323, 7033, 153807), ("qiime2_feature-table_hdf5.biom", 3325, 7037, 153884)],
)
def test_qiime_table_joins_taxonomy_and_metadata(read_public_files, name, cell, sample_total, total):
    study = read_public_files(name, "qiime2_taxonomy.tsv", "qiime2_sample-metadata.tsv")
    reads = study.table[list(study.taxa)]
    assert (study.table.shape, reads.shape) == ((34, 778), (34, 770))
    assert reads.loc["L6S20", "fe30ff0f71a38a39cf1717ec2be3a2fc"] == cell
    assert (reads.loc["L1S8"].sum(), reads.sum().sum()) == (sample_total, total)
    assert study.taxa["33e2cadd9d0b2b4ebeb6261766032e4a"] == ("Bacteria", "Firmicutes", "Clostridia")
    assert count_values(study.table["body-site"]) == {"gut": 8, "left palm": 8, "right palm": 9, "tongue": 9}
    assert study.table.loc["L1S8", "reported-antibiotic-usage"] == "Yes"


def test_qiime_artifacts_are_read(shared, tmp_path):
    members = {"feature-table.biom": "qiime2_feature-table_hdf5.biom", "taxonomy.tsv": "qiime2_taxonomy.tsv"}
    for member, name in members.items():
        with zipfile.ZipFile(tmp_path / f"{member}.qza", "w", zipfile.ZIP_DEFLATED) as artifact:
            artifact.writestr("0f3a/metadata.yaml", "uuid: 0f3a")
            artifact.writestr("0f3a/provenance/action/metadata.tsv", "id\tx")
            artifact.write(shared / "data/formats" / name, f"0f3a/data/{member}")
    study = read_study(sorted(tmp_path.glob("*.qza")))
    assert study.values.sum() == 153884
    assert all(study.taxa.values())


def test_metaphlan_table_is_read(read_public_files):
    table = read_public_files("metaphlan3_merged_abundance_table.txt").table
    assert table.shape == (6, 62)
    assert table.loc["SRS014459-Stool_profile", "k__Bacteria|p__Firmicutes"] == 68.37997


def test_json_biom_joins_on_ids_that_look_like_decimals(read_public_files):
    study = read_public_files("ibd_otutable_json.biom", "ibd_mapping.txt")
    assert study.table.shape == (233, 4132)
    assert study.table.loc["100015.518484", ["195157", "Var"]].tolist() == [528, "Crohn's disease"]
    assert study.table[list(study.taxa)].sum().sum() == 901727
    assert count_values(study.table["Var"]) == {"Crohn's disease": 62, "Ulcerative Colitis": 47, "Healthy": 19}
    assert [len(source.unmatched) for source in study.sources] == [105, 0]


def test_mothur_files_are_joined(read_public_files):
    study = read_public_files(
        "mothur_final.opti_mcc.shared", "mothur_final.opti_mcc.0.03.cons.taxonomy", "mothur_metadata.csv"
    )
    assert study.table.shape == (41, 2721)
    assert study.table.loc["1248_1", ["Otu0001", "Otu0002"]].tolist() == [2230, 2851]
    assert study.table[list(study.taxa)].sum().sum() == 1539705
    assert study.taxa["Otu0001"][-1] == "Phocaeicola"
    assert study.sources[0].unmatched == ("NEG_DNAa",)
    assert len(study.levels["Participant"]) == 12


def test_metaboanalyst_is_read_in_both_orientations(read_public_files):
    rows, columns = (
        read_public_files("metaboanalyst_rows_human_cachexia.csv").table,
        read_public_files("metaboanalyst_columns_lung.csv").table,
    )
    assert (rows.shape, columns.shape) == ((77, 64), (86, 153))
    assert rows.loc["PIF_178", "1,6-Anhydro-beta-D-glucose"] == 40.85
    assert count_values(rows["Muscle loss"]) == {"cachexic": 47, "control": 30}
    assert columns.loc["140228dlvsa41_1", "xylose"] == 720
    assert count_values(columns["Class"]) == {"Adenocarcinoma": 43, "Control": 43}


def test_geo_series_matrix_is_read(read_public_files):
    study = read_public_files("GSE285754_series_matrix.txt")
    assert (len(study.ids), len(study.names) - len(study.ignored)) == (18, 757)
    assert (study.table.loc["GSM8708195", "1"], study.table.loc["GSM8708212", "757"]) == (25.99, 277.75)
    assert count_values(study.table["strain"]) == {"5xFAD": 14, "C57BL/6J": 4}
    assert count_values(study.table["ev treatment"]) == {"Yes": 10, "No": 8}


def test_workbook_sheets_are_read(read_public_files):
    study = read_public_files("gastric_nmr.xlsx")
    metabolites = study.table.filter(regex=r"^M\d")
    assert (metabolites.shape, metabolites.isna().sum().sum()) == ((140, 149), 1069)
    assert metabolites.loc["sample_2", "M2"] == 525.7
    assert count_values(study.table["Class"]) == {"GC": 43, "BN": 40, "HE": 40, "QC": 17}
    assert list(study.ignored) == ["Idx"]
    assert (
        read_public_files("gastric_nmr.xlsx", sheet="Peak", id_column="Name").table.loc["M1", "Label"]
        == "1_3-Dimethylurate"
    )


def test_spss_stata_and_sas_are_read(read_public_files):
    spss, stata, sas = (
        read_public_files(name).table for name in ("spss_electric.sav", "stata_lbw.dta", "nhanes_SSHSV1_A.xpt")
    )
    assert (spss.shape, stata.shape, sas.shape) == ((240, 12), (189, 10), (1426, 1))
    assert spss.loc["13", ["AGE", "CHOL58", "HT58", "FIRSTCHD"]].tolist() == [40, 321, 68.8, "NONFATALMI"]
    assert spss[["DAYOFWK", "EDUYR"]].isna().sum().tolist() == [130, 28]
    assert stata.iloc[0][["age", "lwt", "bwt"]].tolist() == [19, 182, 2523]
    assert count_values(sas["SSXHE1"]) == {1: 612, 2: 813, 3: 1}
    assert sas.loc[["3", "8", "9964"], "SSXHE1"].tolist() == [2, 1, 2]


def test_redcap_export_is_read(read_public_files):
    study = read_public_files("redcap_longitudinal_export.csv")
    table = study.to_export_table()
    assert table.shape == (18, 125)
    assert table.iloc[0][["study_id", "age", "height", "bmi"]].tolist() == ["100", 31, 160, 31.3]
    assert table.columns[0] == study.repeated_id == "study_id"
    assert {"first_name", "dob", "email", "telephone_1", "demographics_complete"} <= study.ignored.keys()
    assert not any("___" in name for name in study.ignored)


def test_gene_sets_and_groups_are_attached(shared, tmp_path):
    (tmp_path / "genes.csv").write_text("id,JUNB,PGK1,other\na,1,2,3\nb,4,5,6\n")
    groups = read_study([tmp_path / "genes.csv", shared / "data/formats/hallmark_h.all.v7.0.symbols.gmt"]).groups
    assert (groups["JUNB"][0], groups["PGK1"][0]) == ("HALLMARK_TNFA_SIGNALING_VIA_NFKB", "HALLMARK_HYPOXIA")
    assert len(groups) == 4384
    assert "HALLMARK_GLYCOLYSIS" in groups["PGK1"]
    study = read_study([shared / "data/tables/uci_wdbc.groups.csv", shared / "data/tables/uci_wdbc.csv"])
    assert (study.table.shape, study.groups["mean radius"]) == ((569, 31), ("radius",))
