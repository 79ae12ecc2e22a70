"""Titles, comments and footers neither drop nor add samples."""

import pytest

from engine.errors import InputError

HEADER = "sample,age,copper,outcome\n"
ROWS = "s1,31,0.5,yes\ns2,45,1.25,no\ns3,52,,yes\ns4,60,2.5,no\n"
CLEAN = HEADER + ROWS
LAYOUT_VARIANTS = {
    "title": "Copper study\n\n" + CLEAN,
    "padded title": "Copper study,,,\n,,,\n" + CLEAN,
    "title with commas": "Copper study, Kyoto, 2021\n" + CLEAN,
    "export details": "Exported:,2021-03-01\nBy:,lab\n\n" + CLEAN,
    "many comments": '# a comment, with commas, and a " mark\n' * 300 + CLEAN,
    "comment inside": HEADER + "# first batch\n" + ROWS,
    "hashed header": "# made by a script\n#" + CLEAN,
    "comment below a hashed header": "#" + HEADER + "#a,comment,with,commas\n" + ROWS,
    "types row": HEADER + "#q2:types,numeric,numeric,categorical\n" + ROWS,
    "units": HEADER + ",years,mg/day,\n" + ROWS,
    "labelled units": HEADER + "Unit,(y),(mg),-\n" + ROWS,
    "group names": ",Clinic,Diet,\n" + CLEAN,
    "blank rows": HEADER + "\n" + ROWS.replace("s3", ",,,\ns3") + ",,,\n\n , ,,\n",
    "totals and a note": CLEAN + "Mean,47,1.4,\n\nSource: the clinic, Kyoto\n",
    "header again": HEADER + ROWS.replace("s3", HEADER + "s3"),
    "margin": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separator": HEADER + ROWS.replace("\n", ",\n"),
    "no corner": "age,copper,outcome\n" + ROWS,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", ", "),
    "transposed": "sample,s1,s2,s3,s4\noutcome,yes,no,yes,no\nage,31,45,52,60\ncopper,0.5,1.25,,2.5\n",
    "transposed, class last": ",s1,s2,s3,s4\nage,31,45,52,60\ncopper,0.5,1.25,,2.5\noutcome,yes,no,yes,no\n",
}


@pytest.mark.parametrize("text", LAYOUT_VARIANTS.values(), ids=LAYOUT_VARIANTS)
def test_layout_variant_equals_clean_file(read_files, text):
    clean, variant = read_files(CLEAN), read_files(text)
    assert (variant.ids, sorted(variant.names)) == (clean.ids, sorted(clean.names))
    assert variant.table[list(clean.names)].equals(clean.table)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (CLEAN + "s5,,,\n", ("s1", "s2", "s3", "s4", "s5")),
        (HEADER + "s0,n.d.,n.d.,no\n" + ROWS, ("s0", "s1", "s2", "s3", "s4")),
        (HEADER + "s0,,,no\n" + ROWS, ("s0", "s1", "s2", "s3", "s4")),
        (HEADER + "s0,refused,refused,no\n" + ROWS, ("s0", "s1", "s2", "s3", "s4")),
        (CLEAN.replace("\ns", "\n#"), ("#1", "#2", "#3", "#4")),
        (CLEAN.replace("s2", ""), ("s1", "(row 2)", "s3", "s4")),
        (ROWS, ("s1", "s2", "s3", "s4")),
        ("age,copper\n31,0.5\n45,1.25\n52,3\n", ("1", "2", "3")),
        ("sample,101.5,230.25\na,1,2\nb,3,4\n", ("a", "b")),
        ("0,1,2,outcome\n0.5,1.5,2,a\n0.25,3,4,b\n", ("1", "2")),
        ("species,length,width\nrat,1,2\nrat,2,3\nmouse,3,4\nmouse,1,1\n", ("1", "2", "3", "4")),
        ("Protein,Fat,Fibre\n61.5,1,2\n70.2,2,3\n55,3,4\n", ("1", "2", "3")),
        ("Sample,ko15,ko16,wt1\nLabel,0,1,1\nm1,1.5,2,3\nm2,3,4,5\n", ("ko15", "ko16", "wt1")),
        ("Akte,x\n" + "".join(f"{7 * row},1\n" for row in range(40)), tuple(str(7 * row) for row in range(40))),
        ("sex,diet\nf,vegan\nm,mixed\nf,mixed\nf,vegan\n", ("1", "2", "3", "4")),
    ],
)
def test_every_sample_is_kept(read_files, text, ids):
    assert read_files(text).ids == ids


def test_detected_choices_can_be_overridden(read_files):
    assert read_files("a,b,c,d\n" + CLEAN, header_row=2).names == ("age", "copper", "outcome")
    assert read_files(CLEAN, id_column="age").ids == ("31", "45", "52", "60")
    assert read_files(CLEAN, id_column="(row numbers)").names[0] == "sample"
    assert read_files(CLEAN, orientation="columns").ids == ("age", "copper")
    with pytest.raises(InputError, match="Did you mean “copper”"):
        read_files(CLEAN, id_column="coper")
    with pytest.raises(InputError, match="does not apply"):
        read_files(CLEAN, sheet="Data")


def test_annotation_columns_are_not_samples(read_files):
    study = read_files("#OTU ID\ts1\ts2\ttaxonomy\n1\t5\t0\tk__Bacteria; p__Firmicutes\n2\t1\t7\tk__Bacteria; p__\n")
    assert (study.ids, study.taxa) == (("s1", "s2"), {"1": ("Bacteria", "Firmicutes"), "2": ("Bacteria", "")})
    study = read_files("m/z,Compound,s1,s2,s3\n89.1,alanine,1,2,3\n75.0,glycine,4,5,6\n105.1,serine,7,8,9\n")
    assert (study.ids, study.names) == (("s1", "s2", "s3"), ("alanine", "glycine", "serine"))


def test_mothur_file_is_restricted_to_one_label(read_files):
    text = "label\tGroup\tnumOtus\tOtu1\tOtu2\tOtu3\n0.03\ta\t3\t1\t2\t3\n0.03\tb\t3\t4\t5\t6\n"
    text += "0.05\ta\t2\t3\t3\n0.05\tb\t2\t9\t6\n"
    assert read_files(text).values.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert read_files(text, sheet="0.05").values.tolist() == [[3, 3], [9, 6]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1.25", "1,25"), "Line 3 has 5 cells"),
        (CLEAN[:-7], "truncated"),
        (CLEAN.replace("no\ns3", '"no\ns3'), "quotation mark on line 3"),
        (CLEAN.replace("s1,", '"s1,').replace("s4,", 's4",'), "quotation mark on line 2"),
        (HEADER, "no rows of data"),
    ],
)
def test_malformed_tables_are_rejected(read_files, text, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read_files(text)
