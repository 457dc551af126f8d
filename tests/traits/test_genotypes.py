import gzip

import numpy as np
import pandas as pd
import pytest

from unplait import InputError
from unplait.traits import genotypes
from unplait.traits.variants import describe

NAN = np.nan
HEADER = "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc\n"
RECORDS = """\
1 10 rs1 A G . PASS . GT 0/0 0|1 1/1
1 20 . A G,T . . . GT:DP 1/2:9 ./.:0 2|2
1 30 rs3 A G . PASS;GENOTYPED . GT:GP:DS 0/1:0,1,0:0.93 1/1:.:. ./.:.:1e-02
1 40 rs4 A G,T . PASS . DS 0.5,1.5 . 0,0.25
1 50 rs5 A G . LowQual . GT 0/1 0/1 0/0
1 60 rs6 A G . PASS . DP 1 2 3
X 70 rs7 A G . PASS . GT:DS 1 ./1 0/0/1/1
""".replace(" ", "\t")
PEOPLE = pd.Index([f"{number:03}" for number in range(12)])
TABLE = pd.DataFrame(
    np.random.default_rng(0).choice([0, 1, 2, 0.25, 1.125, 1e-5, NAN], (40, 12)),
    pd.Index([f"rs{number}" for number in range(40)], name="snp"),
    PEOPLE,
)


def read(source, samples, field=None, keep_filtered=False):
    opened = genotypes.genotypes_of(genotypes.open_genotypes(source), pd.Index(samples), field, keep_filtered)
    blocks = [opened.read(piece) for piece in opened.pieces]
    variants = pd.concat(
        [describe(block.labels, opened.label_names, None) for block in blocks if len(block.labels)]
    )
    dosages = pd.DataFrame(
        np.vstack([block.dosages for block in blocks]), variants["variant"], opened.samples
    )
    return dosages[list(samples)], variants


@pytest.fixture(params=["whole", "streamed"])
def either_size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(genotypes, "_HEAD_BYTES", 700)
        monkeypatch.setattr(genotypes, "BLOCK_BYTES", 100)


@pytest.mark.parametrize("packing", ["plain", "crlf", "no last line end", "bgzip"])
def test_vcf(tmp_path, either_size, packing):
    data = (HEADER.replace("\n", "\n" + "##contig=<ID=1>\n" * 99, 1) + RECORDS).encode()
    path = tmp_path / ("calls.vcf.bgz" if packing == "bgzip" else "calls.vcf")
    packed = gzip.compress(data[:-70]) + gzip.compress(data[-70:]) + gzip.compress(b"")
    path.write_bytes(
        {"plain": data, "crlf": data.replace(b"\n", b"\r\n"), "bgzip": packed}.get(packing, data[:-1])
    )
    dosages, variants = read(path, ["a", "b", "c"])
    assert list(dosages.index) == ["rs1", "1:20:A:G", "1:20:A:T", "rs3", "rs4", "rs4", "rs7"]
    assert "".join(variants["allele"]) == "GGTGGTG" and variants["pos"].iloc[-1] == 70
    truth = [
        [0, 1, 2],
        [1, NAN, 0],
        [1, NAN, 2],
        [0.93, 2, 0.01],
        [0.5, NAN, 0],
        [1.5, NAN, 0.25],
        [2, NAN, 1],
    ]
    np.testing.assert_allclose(dosages, truth, rtol=1e-6)
    calls = read(path, ["c", "a"], "GT", keep_filtered=True)[0]
    np.testing.assert_array_equal(calls.loc[["rs3", "rs5"]], [[NAN, 1], [0, 1]])
    np.testing.assert_allclose(read(path, ["b"], "DS")[0], np.full((4, 1), NAN))


def test_a_site_with_many_alleles(tmp_path):
    alleles = ",".join("C" * size for size in range(1, 201))
    (tmp_path / "a.vcf").write_text(
        f"{HEADER}1\t1\t.\t{'A' * 99}\t{alleles}\t.\t.\t.\tGT\t12/200\t0/0\t1/1\n"
    )
    (tmp_path / "b.vcf").write_text(
        f"{HEADER}1\t1\t.\tA\t{','.join('C' * 200)}\t.\t.\t.\tGT\t12/200\t0/0\t1/1\n"
    )
    for name in ("a.vcf", "b.vcf"):
        dosages = read(tmp_path / name, ["a", "b", "c"])[0]
        assert list(np.flatnonzero(dosages["a"])) == [11, 199] and dosages["c"].iloc[0] == 2


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("GT\t0/0\t0/2\t0/0", "row '1 5 rs1', column 'b' holds '0/2'"),
        ("GT\t0/0\tA/G\t0/0", "holds 'A/G'"),
        ("DS\t0\t1\t2.5", "column 'c' holds '2.5'"),
        ("DS\t0,1\t1\t2", "holds '0,1'"),
        ("GT\t0/0\t0/", "11 cells where the header has 12"),
        ("GT\t0/0\t0/1\t0/0\t1/1", "13 cells"),
    ],
)
def test_damaged_vcf(tmp_path, record, message):
    (tmp_path / "a.vcf").write_text(f"{HEADER}1\t5\trs1\tA\tG\t.\t.\t.\t{record}")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.vcf", ["a", "b", "c"])


WRITERS = {
    "a.tsv.gz": lambda path: TABLE.to_csv(path, sep="\t", na_rep="NA"),
    "german.csv": lambda path: TABLE.to_csv(
        path, sep=";", decimal=",", lineterminator="\r\n", encoding="utf-8-sig"
    ),
    "quoted.csv": lambda path: path.write_text("My genotypes\n\n" + TABLE.to_csv(quoting=1) + ",,\n\n"),
    "r.txt": lambda path: TABLE.to_csv(path, sep=" ", index_label=False, na_rep="NA"),
    "aligned.txt": lambda path: path.write_text(TABLE.reset_index().to_string(index=False)),
    "unicode.txt": lambda path: TABLE.to_csv(path, sep="\t", encoding="utf-16"),
    "turned.csv": lambda path: TABLE.T.to_csv(path),
    "a.xlsx": lambda path: TABLE.to_excel(path),
    "a.parquet": lambda path: TABLE.to_parquet(path),
    "plink.raw": lambda path: (
        TABLE.T.rename_axis("IID")
        .assign(FID="f", SEX=1, PHENOTYPE=-9)
        .set_index("FID", append=True)
        .swaplevel()
        .to_csv(path, sep=" ", na_rep="NA")
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_tables_as_people_save_them(tmp_path, either_size, name):
    WRITERS[name](tmp_path / name)
    dosages = read(tmp_path / name, PEOPLE[:1:-1])[0]
    assert list(dosages.index) == list(TABLE.index)
    np.testing.assert_allclose(dosages, TABLE[PEOPLE[:1:-1]], rtol=1e-6)


def test_plink_traw_keeps_its_places_and_alleles(tmp_path, either_size):
    front = pd.DataFrame(
        {"CHR": 2, "SNP": TABLE.index, "(C)M": 0, "POS": range(40), "COUNTED": "A", "ALT": "T"}, TABLE.index
    )
    table = front.join(TABLE.rename(columns=lambda name: f"fam_{name}"))
    table.to_csv(tmp_path / "a.traw", sep="\t", index=False, na_rep="NA")
    for source in (tmp_path / "a.traw", table.set_index("SNP")):
        dosages, variants = read(source, PEOPLE)
        assert variants.iloc[7].to_list() == ["rs7", "2", 7, "A", "T"]
        np.testing.assert_allclose(dosages, TABLE, rtol=1e-6)


@pytest.mark.parametrize("cell", ["AG", "3", "-1", "0/1", "1.2.3", "1e"])
def test_a_cell_that_is_no_dosage(tmp_path, either_size, cell):
    table = TABLE.astype(object)
    table.loc["rs33", "004"] = cell
    table.to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match=f"row 'rs33', column '004' holds '{cell}'"):
        read(tmp_path / "a.csv", PEOPLE)


def test_files_that_are_cut_short_or_binary(tmp_path, either_size):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TABLE.to_csv().encode())[:-30])
    (tmp_path / "a.csv").write_text(TABLE.to_csv()[:-20])
    (tmp_path / "a.pgen").write_bytes(b"\x6c\x1b\x01")
    (tmp_path / "sites.vcf").write_text(HEADER.split("\tFORMAT")[0] + "\n")
    for name, message in {
        "a.csv.gz": "cut short",
        "a.csv": "cut short",
        "a.pgen": "plink2",
        "sites.vcf": "no genotypes",
    }.items():
        with pytest.raises(InputError, match=message):
            read(tmp_path / name, PEOPLE)


def test_positions_as_spreadsheets_write_them():
    written = ["1,234,000", "1.234.000", "1 234 000", "1234000,0", "1.234e6", "far"]
    table = TABLE[:6].assign(chrom="1", pos=written)
    np.testing.assert_array_equal(read(table, PEOPLE)[1]["pos"], [1234000] * 5 + [NAN])
