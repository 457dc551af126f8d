import gzip

import numpy as np
import pandas as pd
import pytest
from populations import labelled, write_plink

from unplait import InputError, associate_genotypes
from unplait.traits import genotypes
from unplait.traits.variants import describe

DOSAGES = labelled(
    np.random.default_rng(0).choice([0, 1, 2, np.nan], (15, 40), p=[0.4, 0.3, 0.28, 0.02]), "rs"
)
TRAITS = labelled(np.random.default_rng(1).normal(size=(15, 2)), "trait")


def read(source, samples):
    opened = genotypes.genotypes_of(genotypes.open_genotypes(source), pd.Index(samples), None, False)
    blocks = [opened.read(piece) for piece in opened.pieces]
    variants = pd.concat([describe(block.labels, opened.label_names, None) for block in blocks])
    return pd.DataFrame(np.vstack([block.dosages for block in blocks]).T, opened.samples), variants


def test_a_set_that_plink_wrote(tmp_path):
    # From plink 1.9: --make-bed --keep-allele-order on a VCF with REF A, ALT G and these calls.
    calls = [[0, 1, 2, np.nan, 1], [2, 2, 0, 1, np.nan]]
    (tmp_path / "a.bed").write_bytes(bytes.fromhex("6c1b014b02b001"))
    (tmp_path / "a.bim").write_text("1\trs1\t0\t10\tG\tA\n23\t.\t0\t20\tG\tA\n")
    (tmp_path / "a.fam").write_text("".join(f"{name} {name} 0 0 0 -9\n" for name in "abcde"))
    dosages, variants = read(tmp_path / "a", list("abcde"))
    np.testing.assert_array_equal(dosages.T, calls)
    assert variants.to_numpy().tolist() == [["rs1", "1", 10, "G", "A"], ["23:20:A:G", "23", 20, "G", "A"]]


@pytest.mark.parametrize("ending", ["", ".bed", ".bim", ".fam"])
def test_any_of_the_names_gives_the_tests_of_the_dosages(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(genotypes, "_VALUES_A_BLOCK", 100)
    _, bim, fam = write_plink(tmp_path / "chr1.qc", DOSAGES)
    for path in (bim, fam):
        path.write_text(path.read_text().replace("\t", "  ") + "\n", "utf-8-sig", newline="\r\n")
    found = associate_genotypes(TRAITS[:1:-1], tmp_path / f"chr1.qc{ending}").table
    columns = ["feature", "variant", "calls", "frequency", "effect", "p"]
    pd.testing.assert_frame_equal(found[columns], associate_genotypes(TRAITS[:1:-1], DOSAGES).table[columns])


@pytest.mark.parametrize(
    ("families", "people", "wanted"),
    [
        ("x y z", "a b c", "c a"),
        ("x y z", "a b c", "z_c x_a"),
        ("x x y", "1 2 1", "y_1 x_1"),
        ("x y z", "1 1 1", "z x"),
        ("1 2 3", "3 2 1", "1 3"),
        ("0 0 0", "7_7 8_8 9_9", "9_9 7_7"),
    ],
)
def test_people_go_by_iid_or_with_their_family(tmp_path, families, people, wanted):
    write_plink(tmp_path / "a", DOSAGES[:3].set_axis(people.split()), families.split())
    np.testing.assert_array_equal(
        read(tmp_path / "a", wanted.split())[0].loc[wanted.split()], DOSAGES.iloc[[2, 0]]
    )


def test_an_iid_in_two_families_is_not_guessed(tmp_path):
    write_plink(tmp_path / "a", DOSAGES[:3].set_axis(["a", "b", "a"]), ["x", "x", "y"])
    with pytest.raises(InputError, match="FID_IID, such as x_a"):
        read(tmp_path / "a", ["a", "b"])


def without_last_line(data):
    return b"".join(data.splitlines(keepends=True)[:-1])


@pytest.mark.parametrize(
    ("ending", "damage", "message"),
    [
        (".bed", lambda data: data[:-1], "a.bed: has 162 bytes.*40 variants.*15 people.*need 163"),
        (".bed", lambda data: b"", "a.bed: does not start"),
        (".bed", lambda data: b"chr1\t10\t20\n", "does not start"),
        (".bed", lambda data: data[:2] + b"\0" + data[3:], "a row for each person"),
        (".bim", without_last_line, "39 variants"),
        (".bim", lambda data: data[:-5], "a.bim: the line .* has 4 cells"),
        (".fam", without_last_line, "more than the 14 people"),
        (".fam", lambda data: data[:-6], "a.fam: the line .* has 4 cells"),
        (".fam", lambda data: b"FID IID PAT MAT SEX PHENOTYPE\n" + data, "has a header"),
        (".fam", lambda data: b"", "a.fam: is empty"),
        (".fam", None, "lacks a.fam"),
        (".bed", None, "lacks a.bed"),
    ],
)
def test_damaged_sets(tmp_path, ending, damage, message):
    write_plink(tmp_path / "a", DOSAGES)
    data = (path := tmp_path / f"a{ending}").read_bytes()
    path.write_bytes(damage(data)) if damage else path.unlink()
    with pytest.raises(InputError, match=message):
        associate_genotypes(TRAITS, tmp_path / "a")


def test_a_packed_or_absent_set(tmp_path):
    (tmp_path / "a.bed.gz").write_bytes(gzip.compress(b"\x6c\x1b\x01"))
    for name, message in {"a.bed.gz": "only unpacked", "b.bed": "no such file"}.items():
        with pytest.raises(InputError, match=message):
            associate_genotypes(TRAITS, tmp_path / name)
