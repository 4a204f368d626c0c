"""What can be segmented from which sequences."""

from collections.abc import Collection

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCE_TITLES

# T1 alone shows too little of a tumour.
SUFFICIENT = ("t1c", "t2", "flair")


def require_usable(present: Collection[str]) -> None:
    if not any(name in present for name in SUFFICIENT):
        given = ", ".join(SEQUENCE_TITLES.get(name, name) for name in present) or "none of them"
        raise GliomaError(f"Segmenting needs at least one of FLAIR, T1c and T2, and this study has {given}.")


def missing_sequence_warnings(present: Collection[str]) -> list[str]:
    missing = [title for name, title in SEQUENCE_TITLES.items() if name not in present]
    warnings = [f"Segmented without {', '.join(missing)}."] if missing else []
    if "t1c" not in present:
        warnings.append(
            "Without T1c, enhancing tumour, non-enhancing core and oedema cannot be told apart: "
            "the mask shows the whole tumour only."
        )
    if "flair" not in present and "t2" not in present:
        warnings.append(
            "Without FLAIR or T2, oedema and non-enhancing tumour cannot be told reliably from normal brain: "
            "the whole-tumour outline and volume are rough."
        )
    return warnings
