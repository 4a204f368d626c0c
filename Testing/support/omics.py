"""A synthetic cohort with every omics file, in which the truth is known.

The high group has more of the genes of the set UP, a gain of chromosome 7, mutant PTEN, more mutations, less
methylation at the first sites, more EGFR protein and more stroma. CONFOUNDED follows IDH alone.
"""

import json

import numpy as np
import pandas as pd

from gliomakit.biology.genome import Genome

PLANTED = 15


def patient_table(high, **columns):
    """Patients P0, P1, ... as `read_patients` gives them."""
    ids = [f"P{number}" for number in range(len(high))]
    keys = [name.lower() for name in ids]
    return pd.DataFrame({"key": keys, "score": np.arange(len(ids)), "high": np.array(high, bool), **columns}, ids)


def nuclei(areas, magnification=40):
    """HoVer-Net's JSON with one rectangular nucleus for each (type, area)."""
    found = {
        str(number): {"centroid": [1, 1], "contour": [[5, 5], [5 + area, 5], [5 + area, 6], [5, 6]], "type": kind}
        for number, (kind, area) in enumerate(areas, 1)
    }
    return json.dumps({"mag": magnification, "nuc": found})


def write_cohort(folder, patients=40, genes=120, sites=200, lines=40, drugs=3, sets=4):
    """Write the files, and return the path of the scores and the other paths by option."""
    random = np.random.default_rng(0)
    ids = [f"TCGA-AA-{number:04}" for number in range(patients)]
    samples = [f"{name}-01A-11D-0000-01" for name in ids]
    high = np.arange(patients) % 2
    idh = (np.arange(patients) // 2 % 4 < np.where(high, 1, 3)).astype(int)
    grade = 3 + (np.arange(patients) // 8 % 2)
    dps = high + random.uniform(-0.4, 0.4, patients)
    files = {}

    def save(name, table, **options):
        files[name] = folder / f"{name}.csv"
        table.to_csv(files[name], **options)

    deep = {f"deep_{k:02}": random.normal(size=patients) for k in range(1, 17)} | {"deep_01": dps, "deep_16": 0}
    save("scores", pd.DataFrame({"id": ids, "dps": dps, "group": np.where(high, "high", "low"), **deep}), index=False)
    save("clinical", pd.DataFrame({"id": ids, "idh": np.where(idh, "mutant", "wildtype"), "grade": grade}), index=False)

    names = pd.Index([f"G{number}" for number in range(genes - 1)] + ["CONFOUNDED"], name="gene")
    base = np.exp(random.uniform(3, 8, (genes, 1)))
    means = base * np.exp(random.normal(0, 0.2, patients))
    means[:PLANTED] *= 8.0**high
    means[-1] *= 40.0**idh
    size = 1 / (0.05 + 2 / base)
    save("rna", pd.DataFrame(random.negative_binomial(size, size / (size + means)), names, samples))
    others = {f"SET{k}": random.choice(names[PLANTED:], min(genes // 8, 150), replace=False) for k in range(sets - 1)}
    for option, members in {
        "gene_sets": {"UP": names[:PLANTED], **others},
        "immune_sets": {"Macrophage": names[:PLANTED], **dict(list(others.items())[:27])},
        "estimate_sets": {"StromalSignature": names[:PLANTED], "ImmuneSignature": others["SET0"]},
    }.items():
        files[option] = folder / f"{option}.gmt"
        files[option].write_text("".join("\t".join([name, "-", *genes]) + "\n" for name, genes in members.items()))
    save("estimate_genes", pd.DataFrame({"EntrezID": range(genes), "GeneSymbol": names}), index=False)

    cells = pd.DataFrame(random.normal(6, 1, (genes, lines)), names, [f"COSMIC_{k}" for k in range(lines)])
    programme = random.normal(size=lines)
    cells.iloc[:PLANTED] += 2 * programme
    ic50 = pd.DataFrame(random.normal(0, 0.3, (lines, drugs)), cells.columns, [f"Drug_{k}" for k in range(drugs)])
    ic50["Drug_0"] -= programme
    save("gdsc_expression", cells, float_format="%.4f")
    save("gdsc_ic50", ic50.mask(random.random(ic50.shape) < 0.1), float_format="%.4f")

    mutations = []
    for sample, is_high, mutant in zip(samples, high, idh, strict=True):
        hit = [*random.choice(names[: genes // 2], 4 + 8 * is_high), *["PTEN"] * is_high, "IDH1" if mutant else "EGFR"]
        mutations += [(gene, "Missense_Mutation", sample) for gene in hit] + [("TTN", "Silent", sample)]
    columns = ["Hugo_Symbol", "Variant_Classification", "Tumor_Sample_Barcode"]
    save("maf", pd.DataFrame(mutations, columns=columns), index=False, sep="\t")

    segments = []
    for sample, is_high in zip(samples, high, strict=True):
        for chromosome, length in enumerate(Genome("hg19").lengths - 0.01, 1):
            edges = np.array([0, *np.sort(random.uniform(0, length, 4)), length])
            ratios = random.normal(0, 0.04, 5)
            if chromosome == 7 and is_high:
                edges, ratios = np.array([0, 54.8, 55.5, length]), [0.5, 2.5, 0.5]
            bases = (edges * 1e6).astype(int)
            segments += [(sample, chromosome, a + 1, b, r) for a, b, r in zip(bases, bases[1:], ratios, strict=False)]
    save("segments", pd.DataFrame(segments, columns=["ID", "chrom", "loc.start", "loc.end", "seg.mean"]), index=False)

    files["methylation"] = folder / "methylation.csv"
    _write_betas(files["methylation"], samples, high, sites, random)
    levels = pd.DataFrame(random.normal(0, 0.5, (patients, 30)), pd.Index(samples, name="sample")).add_prefix("AB")
    save("protein", levels.assign(EGFR=levels.pop("AB0") + 1.5 * high), float_format="%.4f")

    files["hovernet"] = folder / "nuclei"
    files["hovernet"].mkdir()
    for name, is_high in zip(ids, high, strict=True):
        stroma = int(random.integers(20, 40) + 40 * is_high)
        slide = nuclei([(1, 100), (3, stroma), (2, int(random.integers(5, 20))), (4, int(random.integers(3)))])
        (files["hovernet"] / f"{name}-01Z-00-DX1.0a1b.json").write_text(slide)
    return files.pop("scores"), files


def _write_betas(path, samples, high, sites, random):
    """From a table of cells, since formatting hundreds of millions of numbers would take minutes."""
    cells = np.array([f",0.{value:04}" for value in range(10_000)] + [",NA"], "S7")
    with path.open("wb") as file:
        file.write(",".join(["probe", *samples]).encode() + b"\n")
        for start in range(0, sites, 10_000):
            shape = (min(10_000, sites - start), len(samples))
            betas = random.integers(4000, 8000, (shape[0], 1)) + random.integers(-800, 800, shape)
            betas[: shape[0] // 10] -= 3000 * high
            betas[1::2][random.random(betas[1::2].shape) < 0.02] = 10_000
            rows = (b"cg%08d" % (start + at) + row.tobytes() + b"\n" for at, row in enumerate(cells[betas]))
            file.write(b"".join(rows).replace(b"\0", b""))
