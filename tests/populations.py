"""Simulated people: genotypes, people × variants, and the columns of their ancestry or family that a trait may follow."""

import numpy as np
import pandas as pd


def _haplotypes(random, frequencies):
    return (random.random((2, *frequencies.shape), np.float32) < frequencies).astype(np.float32)


def _drifted(random, populations, variants, fst):
    """Balding and Nichols' model."""
    ancestral, scale = random.uniform(0.05, 0.95, variants), (1 - fst) / fst
    return random.beta(ancestral * scale, (1 - ancestral) * scale, (populations, variants))


def ancestries(random, sizes, variants, fst=0.1, admixed=False):
    shares = np.repeat(np.eye(len(sizes)), sizes, axis=0)
    if admixed:
        shares = random.dirichlet(np.ones(len(sizes)), len(shares))
    return _haplotypes(random, shares @ _drifted(random, len(sizes), variants, fst)).sum(axis=0), shares


def siblings(random, sizes, variants, fst=1e-6, identical=False):
    """Families of these sizes, drawn in turn from two populations."""
    family = np.repeat(np.arange(len(sizes)), sizes)
    frequencies = _drifted(random, 2, variants, fst)[np.arange(len(sizes)) % 2]
    meioses = family if identical else np.arange(len(family))
    dosages = sum(
        np.where((random.random((len(family), variants)) < 0.5)[meioses], *parent[:, family])
        for parent in (_haplotypes(random, frequencies), _haplotypes(random, frequencies))
    )
    return dosages, np.eye(len(sizes))[family]


def following(random, causes, traits, share=0.6):
    """Null traits, with this share of their variance from the causes."""
    effects = causes @ random.normal(size=(causes.shape[1], traits))
    effects = (effects - effects.mean(axis=0)) / effects.std(axis=0)
    return np.sqrt(share) * effects + np.sqrt(1 - share) * random.normal(size=effects.shape)


def with_qtls(random, null, dosages, effect):
    """Each trait gets a common variant of its own, with an effect in SDs for each copy. Returns their columns too."""
    causal = random.choice(np.flatnonzero(np.abs(dosages.mean(axis=0) - 1) < 0.5), null.shape[1])
    return null + effect * dosages[:, causal], causal


def labelled(values, prefix):
    return pd.DataFrame(values, [f"p{number}" for number in range(len(values))]).add_prefix(prefix)


def write_plink(prefix, dosages, families=None):
    """From people × variants, as PLINK's description of the format has it. The dosages count G."""
    codes = dosages.T.replace({2: 0b00, 1: 0b10, 0: 0b11}).fillna(0b01).to_numpy(np.uint8)
    codes = np.pad(codes, ((0, 0), (0, -len(dosages) % 4))).reshape(len(codes), -1, 4)
    bed, bim, fam = (prefix.with_name(prefix.name + ending) for ending in (".bed", ".bim", ".fam"))
    bed.write_bytes(b"\x6c\x1b\x01" + (codes @ np.array([1, 4, 16, 64], np.uint8)).tobytes())
    bim.write_text("".join(f"1\t{name}\t0\t{at}\tG\tA\n" for at, name in enumerate(dosages, 1)))
    ids = zip(families or ["0"] * len(dosages), dosages.index, strict=True)
    fam.write_text("".join(f"{family} {person} 0 0 0 -9\n" for family, person in ids))
    return bed, bim, fam
