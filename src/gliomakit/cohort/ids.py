"""Patient ids: always text, unique whatever their case, and never trusted as a path."""

import hashlib
import re
import unicodedata

MAX_ID_LENGTH = 200
_PLAIN_BYTES = 80
# Windows' devices, and names like those of the files that lie beside the cases' folders.
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?|.*\.(csv|html)")


def id_key(patient: str) -> str:
    """Equal for ids that a disk on Windows or macOS would take for one name."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", patient).upper().casefold())


def folder_name(patient: str) -> str:
    """The id itself where every system allows that as a name, and otherwise a cleaned id with a digest."""
    plain = re.sub(r"[^\w .-]", "_", patient)
    plain = plain.encode()[:_PLAIN_BYTES].decode(errors="ignore").strip(" .-")
    if plain and plain == patient and not _RESERVED.fullmatch(id_key(plain)):
        return plain
    # No plain name holds a tilde, so the two kinds cannot meet.
    return f"{plain.replace('.', '_')}~{hashlib.sha256(patient.encode(errors='replace')).hexdigest()[:12]}"
