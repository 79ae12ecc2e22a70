"""Files that hold taxa beside other columns, and the conventions of taxon tables."""

import numpy as np
import pandas as pd
import pytest

from engine.data.blocks import resolve_blocks
from engine.data.search_space import build_search_space
from engine.errors import InputError
from engine.io.dataframes import create_study
from engine.io.sources import read_study
from engine.project import Project, open_project, save_project
from engine.settings import Settings

COLOMBIA = "gut_nutrients_bmiclass_colombia2020"
GENERA = ["Bacteroides", "Blautia", "Dorea", "Prevotella", "Roseburia", "SMB53", "Veillonella", "Collinsella"]
GENERA += ["Alistipes", "Akkermansia", "Sutterella", "Odoribacter"]
NUTRIENTS = ["Energy (kcal)", "Protein (g)", "Lycopene", "Zinc"]


def to_frame(dataset):
    return pd.DataFrame(dataset.features.values, list(dataset.samples), list(dataset.features.names))


@pytest.fixture
def counts(table):
    return pd.DataFrame(np.random.default_rng(1).negative_binomial(1, 0.01, (60, 12)), table.index, GENERA)


@pytest.fixture
def mixed(table, counts):
    rng = np.random.default_rng(2)
    nutrients = pd.DataFrame(rng.lognormal(5, 0.3, (60, 4)).round(), table.index, NUTRIENTS)
    clinical = pd.DataFrame({"age": rng.integers(20, 80, 60), "Asthma": rng.integers(0, 4, 60)}, table.index)
    return pd.concat([clinical, counts, nutrients, table["outcome"]], axis=1)


@pytest.mark.parametrize(
    ("path", "sizes"),
    [
        (f"tables/{COLOMBIA}.csv.gz", {"taxa": 123, "nutrients": 28, "other": 1}),
        ("tables/gut_metabolites_crc_sinha2016.csv.gz", {"taxa": 86, "other": 531}),
        ("tables/gut_diet_bmi_combo2011.csv", {"taxa": 87, "nutrients": 2, "other": 1}),
        ("crc/FengQ_2015.csv.gz", {"other": 5, "taxa": 757}),
        ("tables/gut_cirrhosis_qin2014.csv", {"gut_cirrhosis_qin2014": 120}),
    ],
)
def test_proposed_split_of_published_tables(shared, path, sizes):
    path = shared / "data" / path
    for study in read_study([path]), create_study(pd.read_csv(path, index_col=0), path.name.split(".")[0]):
        blocks = resolve_blocks(study, {})
        assert {name: len(blocks.members[name]) for name in blocks.names} == sizes
        assert len(study.taxa) == sizes.get("taxa", 119)


@pytest.mark.parametrize("scale", [1, 0.01])
def test_transposed_species_table_is_a_microbiome(shared, tmp_path, prepare_dataset, scale):
    source = pd.read_csv(shared / "data/crc/FengQ_2015.csv.gz", index_col=0)
    species = source.iloc[:, 5:]
    (species.T * scale).to_csv(tmp_path / "gut.csv", index_label="species")
    source.iloc[:, 1:5].to_csv(tmp_path / "patients.csv")
    dataset = prepare_dataset(read_study([tmp_path / "gut.csv", tmp_path / "patients.csv"]), outcome="status")
    expected = species.loc[:, (species > 0).mean() >= 0.1] / 100
    assert set(dataset.features.names) == {*expected, "age", "sex", "BMI"}
    np.testing.assert_allclose(to_frame(dataset).loc[expected.index, expected.columns], expected)


@pytest.mark.parametrize("spell", [str.lower, str.upper, lambda name: name.replace("_", " ")])
@pytest.mark.parametrize("as_counts", [False, True])
def test_detection_ignores_spelling_and_column_order(shared, spell, as_counts):
    table = pd.read_csv(shared / "data/crc/GuptaA_2019.csv.gz", index_col=0).rename(columns=spell)
    species = table.columns[5:]
    if as_counts:
        table = table.iloc[:, :5].join((table[species] * 1000).round())
    assert set(create_study(table.sample(frac=1, axis=1, random_state=0)).taxa) == set(species)


@pytest.mark.parametrize("values", ["cultures", "logarithms", "titres", "viral loads"])
def test_measurements_named_after_genera_are_not_renormalised(table, prepare_dataset, values):
    rng = np.random.default_rng(3)
    columns = {
        "cultures": pd.DataFrame(rng.integers(0, 2, (60, 12)), columns=GENERA),
        "logarithms": pd.DataFrame(rng.normal(7, 0.5, (60, 12)), columns=GENERA),
        "titres": pd.DataFrame(rng.integers(0, 900, (60, 12)), columns=[f"{name} IgG" for name in GENERA]),
        "viral loads": pd.DataFrame(rng.integers(0, 900, (60, 12))).add_suffix(" virus"),
    }[values].set_axis(table.index)
    np.testing.assert_array_equal(to_frame(prepare_dataset(columns.join(table)))[columns.columns], columns)


@pytest.mark.parametrize(("taxa", "nutrients"), [("study", "study"), ("taxa", "nutrients")])
def test_each_transform_applies_to_its_own_kind(mixed, counts, load_tables, prepare_dataset, taxa, nutrients):
    study = load_tables(study=mixed)
    dataset = prepare_dataset(study, abundance={taxa: "clr"}, energy={nutrients: "Energy (kcal)"})
    values, fractions = to_frame(dataset), counts.div(counts.sum(axis=1), axis=0)
    logs = np.log(fractions.clip(lower=fractions[fractions > 0].min(axis=None) / 2))
    np.testing.assert_allclose(values[GENERA], logs.sub(logs.mean(axis=1), axis=0))
    energy = mixed["Energy (kcal)"]
    for name in NUTRIENTS[1:]:
        slope = np.polyfit(energy, mixed[name], 1)[0]
        np.testing.assert_allclose(values[name], mixed[name] - slope * (energy - energy.mean()))
    np.testing.assert_array_equal(values[["age", "Asthma"]], mixed[["age", "Asthma"]])
    assert dataset.features.blocks == ("other",) * 2 + ("taxa",) * 12 + ("nutrients",) * 4


def test_energy_adjustment_leaves_published_taxa_unchanged(shared, prepare_dataset):
    study = read_study([shared / f"data/tables/{COLOMBIA}.csv.gz"])
    plain, adjusted = to_frame(prepare_dataset(study)), to_frame(prepare_dataset(study, energy={COLOMBIA: "Calories"}))
    assert plain.columns[(plain != adjusted).any()].tolist() == list(study.names[124:151])
    assert "unclassified_Streptophyta" not in plain


def test_transformed_taxa_are_not_adjusted_for_energy(mixed, prepare_dataset):
    mixed[GENERA] = np.log(mixed[GENERA] + 0.5) - 4
    np.testing.assert_array_equal(
        to_frame(prepare_dataset(mixed, energy={"table": NUTRIENTS[0]}))[GENERA], mixed[GENERA]
    )


def test_search_accepts_blocks_and_their_file(mixed, table, load_tables, prepare_dataset):
    features = prepare_dataset(load_tables(study=mixed, lab=table[["a", "b"]])).features
    assert build_search_space(features, Settings(between=["taxa"], against=["nutrients"])).pair_count == 12 * 4
    assert build_search_space(features, Settings(between=["study"], against=["lab"])).pair_count == 18 * 2


def test_assignments_rename_move_and_change_the_kind(mixed, counts, prepare_dataset):
    dataset = prepare_dataset(mixed, blocks={"taxa": "gut", "SMB53": "other", "Protein (g)..Zinc": "diet"})
    blocks = dict(zip(dataset.features.names, dataset.features.blocks, strict=True))
    assert [blocks[name] for name in ("Dorea", "SMB53", "Lycopene")] == ["gut", "other", "diet"]
    np.testing.assert_array_equal(to_frame(dataset)["SMB53"], counts["SMB53"])
    np.testing.assert_allclose(to_frame(dataset)["Dorea"], counts["Dorea"] / counts.drop(columns="SMB53").sum(axis=1))
    merged = prepare_dataset(mixed, blocks=dict.fromkeys(mixed, "all"))
    pd.testing.assert_frame_equal(to_frame(merged)[mixed.columns[:-1]], to_frame(prepare_dataset(mixed)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"blocks": {"Zink": "diet"}}, "Zinc"),
        ({"blocks": {"Zinc": "age"}}, "cannot name a block"),
        ({"abundance": {"nutrients": "clr"}}, "holds nutrients"),
    ],
)
def test_invalid_block_settings_are_rejected(mixed, prepare_dataset, settings, message):
    with pytest.raises(InputError, match=message):
        prepare_dataset(mixed, **settings)


def test_project_keeps_the_split(mixed, load_tables, prepare_dataset, tmp_path):
    study, settings = load_tables(study=mixed), Settings(outcome="outcome", blocks={"taxa": "gut"})
    save_project(Project(study, settings), tmp_path / "a.featint")
    project = open_project(tmp_path / "a.featint")
    assert resolve_blocks(project.study, project.settings.blocks).names == ("other", "gut", "nutrients")


def test_blank_counts_are_zeros_but_a_blank_sample_is_not(table, counts, load_tables, prepare_dataset):
    counts[counts < 40] = 0
    blanked = counts.where(counts > 0)
    blanked.loc["s3"] = np.nan
    dataset = prepare_dataset(load_tables(gut=blanked, patients=table))
    expected = counts.div(counts.sum(axis=1), axis=0).drop("s3")
    np.testing.assert_allclose(to_frame(dataset)[GENERA], expected)
    assert not dataset.features.missing.any()
    assert any("read as 0 (absent)" in note for note in dataset.notes)


def test_blank_count_stays_missing_beside_zeros(table, counts, load_tables):
    counts = counts.where(counts > 40)
    counts.iloc[0, 0] = 0
    assert np.isnan(load_tables(gut=counts, patients=table).values).sum() == counts.isna().sum(axis=None)


def test_blank_cells_of_a_transposed_table_are_zeros(shared, prepare_dataset):
    directory = shared / "data/import_cases/taxa_blank_is_zero"
    dataset = prepare_dataset(read_study([directory / "taxa.tsv", directory / "patients.csv"]), outcome="dx")
    source = pd.read_csv(directory / "taxa.tsv", sep="\t", index_col=0).fillna(0)
    expected = (source / source.sum()).T.rename(columns=lambda lineage: lineage.split(";")[-1])
    np.testing.assert_allclose(to_frame(dataset)[expected.columns], expected)


@pytest.mark.parametrize("label", ["UNCLASSIFIED", "UNKNOWN"])
@pytest.mark.parametrize("abundance", ["relative", "clr", "as-read"])
def test_unclassified_sample_is_excluded(tmp_path, prepare_dataset, label, abundance):
    (tmp_path / "gut.txt").write_text(
        f"#mpa_v30\nclade_name\ta\tb\tc\td\te\n{label}\t0\t0\t0\t20\t100\nk__Bacteria\t100\t100\t100\t80\t0\n"
        "k__Bacteria|p__One\t60\t30\t10\t40\t0\nk__Bacteria|p__Two\t40\t70\t90\t40\t0\n"
    )
    (tmp_path / "labels.csv").write_text("id,outcome\na,0\nb,1\nc,0\nd,1\ne,1\n")
    dataset = prepare_dataset(read_study([tmp_path / "gut.txt", tmp_path / "labels.csv"]), abundance={"gut": abundance})
    assert dataset.samples == ("a", "b", "c", "d")
    assert dataset.flow.samples_set_aside == {"with no classified reads": 1}


@pytest.mark.parametrize("as_percent", [False, True])
@pytest.mark.parametrize(
    "organelle",
    [
        "k__Bacteria;p__Cyanobacteria;c__Chloroplast;o__Streptophyta;f__;g__",
        "k__Bacteria;p__Proteobacteria;c__Alphaproteobacteria;o__Rickettsiales;f__mitochondria;g__Zea",
        "d__Bacteria;p__Cyanobacteria;c__Cyanobacteriia;o__Chloroplast;f__Chloroplast;g__Chloroplast",
        "D_0__Bacteria;D_1__Proteobacteria;D_2__Alpha;D_3__Rickettsiales;D_4__Mitochondria;D_5__uncultured",
        "Bacteria;Cyanobacteria/Chloroplast;Chloroplast;Chloroplast_or;Chloroplast_fa;Chloroplast_ge",
    ],
)
def test_organelle_reads_are_excluded_from_features_and_total(
    table, counts, load_tables, prepare_dataset, organelle, as_percent
):
    bacteria = [
        "Bacteria;Cyanobacteria/Chloroplast;Cyanobacteria;Nostocales;Nostocaceae;Nostoc",
        "Bacteria;Proteobacteria;Alphaproteobacteria;Rickettsiales;Midichloriaceae;Midichloria",
    ]
    gut = counts.iloc[:, :3].set_axis([*bacteria, organelle], axis=1) + 1
    dataset = prepare_dataset(
        load_tables(gut=100 * gut.div(gut.sum(axis=1), axis=0) if as_percent else gut, patients=table)
    )
    assert dataset.features.names == ("Nostoc", "Midichloria", "a", "b", "c")
    np.testing.assert_allclose(dataset.features.values[:, :2], gut[bacteria].div(gut[bacteria].sum(axis=1), axis=0))


def test_organelle_reads_are_subtracted_once_from_stacked_ranks(table, counts, load_tables, prepare_dataset):
    gut_reads, algal_reads, plastid_reads = (counts.iloc[:, index] + 1 for index in range(3))
    gut = pd.DataFrame(
        {
            "k__Bacteria": gut_reads + algal_reads + plastid_reads,
            "k__Bacteria|p__Firmicutes": gut_reads,
            "k__Bacteria|p__Cyanobacteria": algal_reads + plastid_reads,
            "k__Bacteria|p__Cyanobacteria|c__Chloroplast": plastid_reads,
            "k__Bacteria|p__Cyanobacteria|c__Chloroplast|o__Streptophyta": plastid_reads,
        }
    )
    values = to_frame(prepare_dataset(load_tables(gut=gut, patients=table), rank={"gut": "phylum"}))
    np.testing.assert_allclose(values["Cyanobacteria"], algal_reads / (gut_reads + algal_reads))
