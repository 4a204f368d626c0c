"""The public vocabulary: sequences, tumour compartments, markers, clinical facts and WHO types."""

from dataclasses import dataclass

DISCLAIMER = "For research only, not for diagnosis or treatment decisions."

SEQUENCES = ("t1", "t1c", "t2", "flair")
SEQUENCE_TITLES = {"t1": "T1", "t1c": "T1c", "t2": "T2", "flair": "FLAIR"}
# The first of these that a study has is the one that the others are registered to.
REFERENCE_ORDER = ("t1c", "t1", "flair", "t2")


@dataclass(frozen=True)
class Compartment:
    label: int
    title: str
    colour: tuple[int, int, int]


# Labels are those of `brats2023`. Where segments overlap, a later compartment wins.
COMPARTMENTS = {
    "oedema": Compartment(2, "Oedema", (86, 180, 233)),
    "necrotic": Compartment(1, "Non-enhancing core", (213, 94, 0)),
    "enhancing": Compartment(3, "Enhancing tumour", (240, 228, 66)),
}

# The tag that gives a segment's compartment, and its value where compartments are not told apart.
TAG = "GliomaKit.Compartment"
WHOLE = "whole"

# The labels that make up each region.
REGIONS = {"whole": (1, 2, 3), "core": (1, 3), "enhancing": (3,), "oedema": (2,)}
# The regions that a mask tells apart: all of them, or only the tumour's extent.
ALL_REGIONS = frozenset(REGIONS)
WHOLE_ONLY = frozenset([WHOLE])
REGION_TITLES = {"whole": "Whole tumour", "core": "Tumour core", "enhancing": "Enhancing", "oedema": "Oedema"}
# Under this enhancing volume, a tumour counts as non-enhancing.
NON_ENHANCING_ML = 0.5

# A convention's values for our labels 1, 2 and 3. Under `whole`, any non-zero value is tumour.
LABEL_CONVENTIONS = {"brats2021": (1, 2, 4), "brats2023": (1, 2, 3), "decathlon": (2, 1, 3), "whole": None}


@dataclass(frozen=True)
class Rates:
    """How many of TCGA's gliomas were altered and tested, for each combination of the markers that are `given`.

    The combinations count in binary, and the most telling marker comes first. `tools/marker_rates.py` counts them.
    """

    given: tuple[str, ...] = ()
    altered: tuple[int, ...] = (0,)
    tested: tuple[int, ...] = (0,)


_MUTANT = r"mut(ant|ated|ation)?( (nos|present|detected|positive|maf))?|mt"
_WILDTYPE = r"(wt|wild( ?type)?)( maf)?|(no|non|not|un) ?mut(ant|ated|ation)?( detected)?"
_FOUND, _NOT_FOUND = r"pos(itive)?|present|detected", r"neg(ative)?|absent|not detected"
_CODELETED = r"co ?del(eted|etion)?"
_IDH_VARIANT = r"(p )?(r|arg)(132|140|172)([cghklmqstw]|his|cys|gly|ser|leu|lys|met|trp|gln|thr)"
_SUBTYPE = r"((lgg|gbm) )?idh"
_ASSAY = r"( (gene|promoter|mut|mutant|mutated|mutation|status|result|value|ihc|ngs|fish))*"
_CLASS = ("idh", "codel_1p19q", "grade4")


@dataclass(frozen=True)
class Marker:
    """All that is known about one marker. A probability is always that of the `altered` state.

    The patterns are regular expressions for lower-case words with single spaces between them. A marker's key in
    `MARKERS` is always read as its heading, and the words `altered` and `unaltered` as its values.
    """

    title: str
    altered: str
    unaltered: str
    # Other names that `--known` takes.
    aliases: tuple[str, ...] = ()
    # Patterns of the headings of its column, the most telling first.
    headings: tuple[str, ...] = ()
    # The pattern of a heading that is near enough to be suggested.
    topic: str = ""
    # The pattern of its name, which may stand before a value, as in "IDH1 mutant".
    gene: str = ""
    # Patterns of the altered and the unaltered value. "Positive" is left out where staining and sequencing use it in
    # opposite senses.
    spellings: tuple[str, ...] = ()
    # The pattern of results that settle nothing.
    undecided: str = ""
    # Fixed beforehand, so that age alone is not given the better of two directions on the patients that judge it.
    commoner_in_the_young: bool = False
    # A score that only knows IDH would seem to predict such a marker, so it is judged within each IDH group.
    follows_idh: bool = True
    rates: Rates = Rates()

    def call(self, altered: bool) -> str:
        return self.altered if altered else self.unaltered


# Named beside the markers, as an output of a model.
SURVIVAL = "survival"
MARKERS = {
    "idh": Marker(
        "IDH",
        "mutant",
        "wildtype",
        headings=(rf"idh( ?1 2)?{_ASSAY}", rf"idh ?1{_ASSAY}"),
        topic="idh",
        gene=r"idh[12]?|idh1 2",
        spellings=(
            rf"{_MUTANT}|{_FOUND}|{_IDH_VARIANT}( ({_MUTANT}|{_FOUND}))?|({_MUTANT}) {_IDH_VARIANT}"
            rf"|{_SUBTYPE} ?mut( (non )?codel)?",
            rf"{_WILDTYPE}|{_NOT_FOUND}|{_SUBTYPE} ?wt",
        ),
        undecided=r"gbm|lgg",
        commoner_in_the_young=True,
        follows_idh=False,
        rates=Rates((), (457,), (995,)),
    ),
    "codel_1p19q": Marker(
        "1p/19q",
        "codeleted",
        "intact",
        aliases=("1p19q", "1p/19q", "codel"),
        headings=(rf"(x|chr )?1p ?19q( co ?del(etion|eted)?)?{_ASSAY}|co ?del(etion)?( 1p ?19q)?{_ASSAY}",),
        topic="1p|19q",
        gene=r"1p ?19q",
        spellings=(
            rf"{_CODELETED}|deleted|{_FOUND}|{_SUBTYPE}mut codel",
            rf"(no|non|not) ?({_CODELETED}|deleted)|intact|retained|{_NOT_FOUND}|{_SUBTYPE}mut non codel",
        ),
        # Relative co-deletion is seen in astrocytomas as well as oligodendrogliomas.
        undecided=rf"relative {_CODELETED}|gbm|lgg|{_SUBTYPE}wt",
        commoner_in_the_young=True,
        rates=Rates(("idh", "grade4"), (0, 0, 151, 2), (86, 419, 369, 34)),
    ),
    "grade4": Marker(
        "Grade",
        "grade 4",
        "grade 2-3",
        headings=(r"grade (4|iv)",),
        spellings=(r"grade 4", r"(grade )?(2 3|ii iii)|lgg"),
        follows_idh=False,
        rates=Rates(("idh",), (434, 37), (520, 406)),
    ),
    "tert": Marker(
        "TERT promoter",
        "mutant",
        "wildtype",
        headings=(rf"p?tertp?{_ASSAY}",),
        topic="tert",
        gene=r"p?tertp?",
        spellings=(rf"{_MUTANT}|{_FOUND}|c2(28|50)t", rf"{_WILDTYPE}|{_NOT_FOUND}"),
        rates=Rates(_CLASS, (37, 30, 0, 0, 7, 1, 86, 0), (56, 30, 0, 0, 144, 6, 88, 0)),
    ),
    "mgmt": Marker(
        "MGMT promoter",
        "methylated",
        "unmethylated",
        headings=(r"mgmtp?( (promoter|methylation|methylated|status|result|value))*",),
        topic="mgmt",
        gene=r"mgmtp?",
        spellings=(rf"(hyper)?meth(ylated)?|{_FOUND}", rf"(un|non|not) ?meth(ylated)?|{_NOT_FOUND}"),
        commoner_in_the_young=True,
        rates=Rates(_CLASS, (31, 134, 0, 0, 194, 20, 150, 1), (86, 317, 0, 0, 218, 27, 151, 1)),
    ),
    "atrx": Marker(
        "ATRX",
        "mutant",
        "wildtype",
        headings=(rf"atrx( loss)?{_ASSAY}",),
        topic="atrx",
        gene="atrx",
        spellings=(rf"{_MUTANT}|loss|lost", rf"{_WILDTYPE}|retained|intact"),
        commoner_in_the_young=True,
        rates=Rates(_CLASS, (7, 7, 0, 0, 158, 12, 3, 0), (86, 272, 0, 0, 218, 17, 151, 0)),
    ),
    "cdkn2ab": Marker(
        "CDKN2A/B",
        "deleted",
        "retained",
        aliases=("cdkn2a/b",),
        headings=(r"cdkn2a( ?b)?( (homozygous|deletion|deleted|status))*",),
        topic="cdkn2",
        gene=r"cdkn2a( ?b)?",
        spellings=(
            r"(homozygous(ly)? )?delet(ed|ion)|homdel",
            rf"retained|intact|(no|non|not) ?delet(ed|ion)|{_WILDTYPE}",
        ),
        rates=Rates(_CLASS, (39, 126, 0, 0, 18, 4, 1, 0), (80, 214, 0, 0, 203, 19, 143, 1)),
    ),
    "egfr": Marker(
        "EGFR",
        "amplified",
        "not amplified",
        headings=(r"egfr( (amp|amplification|amplified|status))*",),
        gene="egfr",
        spellings=(r"amp(lified|lification)?", r"(no|non|not|un) ?amp(lified|lification)?"),
        # The markers of molecular glioblastoma occur together. As independent, they would overstate the chance of one.
        rates=Rates(
            (*_CLASS, "chr7_10"),
            (7, 26, 23, 97, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0),
            (34, 46, 46, 168, 0, 0, 0, 0, 203, 0, 18, 1, 143, 0, 1, 0),
        ),
    ),
    "tp53": Marker(
        "TP53",
        "mutant",
        "wildtype",
        headings=(rf"tp53{_ASSAY}",),
        gene=r"t?p53",
        spellings=(rf"{_MUTANT}|{_FOUND}", rf"{_WILDTYPE}|{_NOT_FOUND}"),
        commoner_in_the_young=True,
        rates=Rates(_CLASS, (11, 89, 0, 0, 198, 21, 6, 0), (85, 339, 0, 0, 218, 23, 151, 0)),
    ),
    "pten": Marker(
        "PTEN",
        "mutant",
        "wildtype",
        headings=(rf"pten{_ASSAY}",),
        gene="pten",
        spellings=(_MUTANT, _WILDTYPE),
        rates=Rates(_CLASS, (19, 114, 0, 0, 2, 1, 1, 0), (85, 339, 0, 0, 218, 23, 151, 0)),
    ),
    "chr7_10": Marker(
        "Chromosome +7/-10",
        "present",
        "absent",
        headings=(r"(chr ?)?7( gain)? (chr ?)?10( loss)?( status)?",),
        spellings=(rf"{_FOUND}|gain chr 7 loss chr 10|7 10", rf"{_NOT_FOUND}|no combined cna"),
        rates=Rates(
            (*_CLASS, "tert"),
            (1, 26, 0, 26, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
            (18, 37, 0, 30, 0, 0, 0, 0, 136, 6, 5, 1, 2, 86, 0, 0),
        ),
    ),
}


@dataclass(frozen=True)
class Clinical:
    """A fact other than a marker that a user may know. It travels as text, beside the known markers."""

    title: str
    choices: tuple[str, ...]


RESECTIONS = {"GTR": "gross total resection", "STR": "subtotal resection", "biopsy": "biopsy only"}
CLINICAL = {
    "grade": Clinical("Histological grade", ("2", "3", "4")),
    "kps": Clinical("Performance status (KPS)", tuple(str(score) for score in range(100, 0, -10))),
    "resection": Clinical("Extent of resection", tuple(RESECTIONS)),
}

OLIGODENDROGLIOMA = "Oligodendroglioma, IDH-mutant and 1p/19q-codeleted"
ASTROCYTOMA = "Astrocytoma, IDH-mutant, grade 2-3"
ASTROCYTOMA_4 = "Astrocytoma, IDH-mutant, grade 4"
WILDTYPE_LOWER_GRADE = "IDH-wildtype, grade 2-3 (not a WHO type)"
GLIOBLASTOMA = "Glioblastoma, IDH-wildtype"
# As each reads within a sentence.
SHORT_TYPES = {
    OLIGODENDROGLIOMA: "oligodendroglioma",
    ASTROCYTOMA: "grade 2-3 astrocytoma",
    ASTROCYTOMA_4: "grade 4 astrocytoma",
    WILDTYPE_LOWER_GRADE: "grade 2-3 IDH-wildtype glioma",
    GLIOBLASTOMA: "glioblastoma",
}
