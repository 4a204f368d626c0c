"""The sources that a methods paragraph cites, numbered as they are first mentioned."""

import platform
from importlib.metadata import version

from gliomakit.core.version import __version__
from gliomakit.evaluation.wording import joined

REFERENCES = {
    "multitask": "doi:10.1038/s41698-024-00670-2.",
    "fusion": "doi:10.1038/s41698-021-00205-z.",
    "forest": "doi:10.1038/s41598-020-68857-8.",
    "physio": "Machine Learning-Based Prediction of Glioma IDH Gene Mutation Status Using Physio-Metabolic MRI of "
    "Oxygen Metabolism and Neovascularization (A Bicenter Study).",
    "ibsi": "Zwanenburg A, et al. Radiology 2020;295:328-338.",
    "brats": "Moawad AW, et al. arXiv:2306.00838.",
    "bland_altman": "Bland JM, Altman DG. Lancet 1986;1:307-310.",
    "icc": "McGraw KO, Wong SP. Psychol Methods 1996;1:30-46.",
    "combat": "Johnson WE, Li C, Rabinovic A. Biostatistics 2007;8:118-127.",
    "elastic_net": "Simon N, Friedman J, Hastie T, Tibshirani R. J Stat Softw 2011;39(5):1-13.",
    "delong": "DeLong ER, DeLong DM, Clarke-Pearson DL. Biometrics 1988;44:837-845.",
    "decision_curve": "Vickers AJ, Elkin EB. Med Decis Making 2006;26:565-574.",
    "harrell": "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA. JAMA 1982;247:2543-2546.",
    "timed_auc": "Uno H, Cai T, Tian L, Wei LJ. J Am Stat Assoc 2007;102:527-537.",
    "cox": "Cox DR. J R Stat Soc B 1972;34:187-220.",
    "proportional_hazards": "Grambsch PM, Therneau TM. Biometrika 1994;81:515-526.",
    "fdr": "Benjamini Y, Hochberg Y. J R Stat Soc B 1995;57:289-300.",
    "deseq2": "Love MI, Huber W, Anders S. Genome Biol 2014;15:550.",
    "gsea": "Subramanian A, et al. Proc Natl Acad Sci USA 2005;102:15545-15550.",
    "ssgsea": "Barbie DA, et al. Nature 2009;462:108-112.",
    "gsva": "Hänzelmann S, Castelo R, Guinney J. BMC Bioinformatics 2013;14:7.",
    "estimate": "Yoshihara K, et al. Nat Commun 2013;4:2612.",
    "limma": "Smyth GK. Stat Appl Genet Mol Biol 2004;3:Article 3.",
    "gistic": "Beroukhim R, et al. Proc Natl Acad Sci USA 2007;104:20007-20012.",
    "drugs": "Geeleher P, Cox NJ, Huang RS. Genome Biol 2014;15:R47.",
    "hovernet": "Graham S, et al. Med Image Anal 2019;58:101563.",
}
METHODS = "methods.md"


class Methods:
    """A paragraph that is written one sentence at a time."""

    def __init__(self) -> None:
        self._sentences: list[str] = []
        self._cited: list[str] = []

    def say(self, *sentences: str) -> None:
        self._sentences += filter(None, sentences)

    def cite(self, key: str) -> str:
        if key not in self._cited:
            self._cited.append(key)
        return f"[{self._cited.index(key) + 1}]"

    def name_software(self, *packages: str) -> None:
        versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in packages)]
        self.say(f"The analysis used GliomaKit {__version__}, with {joined(versions)}.")

    @property
    def paragraph(self) -> str:
        return " ".join(self._sentences)

    @property
    def references(self) -> list[str]:
        return [REFERENCES[key] for key in self._cited]

    @property
    def markdown(self) -> str:
        numbered = "".join(f"{number}. {text}\n" for number, text in enumerate(self.references, 1))
        return f"# Methods\n\n{self.paragraph}\n" + (f"\n## References\n\n{numbered}" if numbered else "")
