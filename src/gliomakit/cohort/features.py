"""Feature tables from any tool: which columns are features, of which image, and joining them to a cohort by id."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.cohort import headings
from gliomakit.cohort.cells import Cells, read_cells
from gliomakit.cohort.fields import FieldReader
from gliomakit.cohort.ids import id_key
from gliomakit.cohort.join import listed as listed
from gliomakit.cohort.join import match_ids, require_a_match
from gliomakit.cohort.numbers import readings
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.spellings import is_missing, is_unknown, words
from gliomakit.core.errors import GliomaError, about
from gliomakit.core.names import MARKERS
from gliomakit.core.radiomics import batch_name
from gliomakit.core.sequences import recognise

_INFINITE = re.compile(r"[-+]?(inf(inity)?|∞)", re.IGNORECASE)
# Its square still fits in a float.
_LARGEST = 1e150
# The source of features that name no image, such as volumes and shape.
OTHER = "other"

_OURS = re.compile(r"([a-z][a-z\d_]*?)_(whole|core|enhancing|nonenhancing|oedema)_(original|wavelet|log|gradient)[-_]")
_PYRADIOMICS = re.compile(
    r"((whole|core|enhancing|nonenhancing|oedema)_)?(original|wavelet-\w+?|log-sigma-[\w-]+?|gradient)_(shape|firstorder|gl\w+|ngtdm)_"
)
_IMAGES = {name: name for name in headings.IMAGES} | {"t1ce": "t1c", "t1gd": "t1c", "ct1": "t1c", "t2f": "flair"}
# A label left in a feature table would be fitted as a feature. So would a row's number, in a file sorted by label.
_BOOKKEEPING = re.compile(
    r"|(unnamed|column)( \d+)?|x|y|n|no|nr"
    r"|(row|index|idx|serial)( (no|number|id|index))?|date|year|.* (date|id)|batch|split|(data ?)?set|cohort|group"
    r"|(class|label|target|outcome|status|truth|type|subtype|diagnosis|histology|pathology|pred(iction)?)( \w+)?|is \w+"
    r"|ground ?truth|y (true|pred)|(fu ?)?time|fu ?stat(us)?|source|mrn|(accession|record)( ?(no|nr|num|number))?"
    r"|(patient|subject|case|study|site|cent(re|er)|hospital|institution|scanner|collection|data ?set|cohort)"
    r" ?(no|nr|num|number|code|index|id)|(cv ?)?fold|(scan|study) ?(date|year)|(date|year) of .*|age ?at.*"
)
_GENES = "|".join(marker.gene or words(name) for name, marker in MARKERS.items())
_LABEL_WORDS = re.compile(
    rf"\b({_GENES}"
    r"|idh\w*|p?tert(p\w*|status|mut\w*)?|p?mgmt\w*|atrx\w*|x?1p ?19q\w*|codel\w*|cdkn2\w*|egfr\w*|t?p53\w*|pten\w*"
    r"|(who|tumou?r)?grad(e\d?|ing)|gbm|lgg|hgg|who|ki ?67|h3 ?k27\w*|gain ?7\w*|molecular\w*|subtype"
    r"|glioblastoma|astrocytoma|oligo\w*|surv(ival\w*|time)?|(os|pfs)(\d+|days|months|years|time|status|event)?"
    r"|event|dead|death|censor\w*|follow ?up\w*|recurrence|mut(ant|ated|ation)|wild ?type|methylat\w*)\b"
)


@dataclass(frozen=True)
class Features:
    """`values` has the cohort's index, and NaN for unknown. `sources` gives each column's image."""

    values: pd.DataFrame
    sources: dict[str, str]
    notes: list[str]


def cohort_features(
    cohort: pd.DataFrame, tables: Sequence[str | Path], reading: ReadOptions | None = None, known: Sequence[str] = ()
) -> Features:
    """Those of `tables`, each of which may be given as IMAGE=TABLE.

    Without tables, the cohort's own columns that are named as features, or are among the `known` names.
    """
    if not tables:
        numeric, expected = cohort.select_dtypes("number"), {*known, *map(batch_name, known)}
        names = [c for c in numeric if c not in headings.COLUMNS and (c in expected or is_named_as_feature(c))]
        return Features(_finite(cohort[names]), {name: source_of(name) for name in names}, [])
    reading = reading or ReadOptions()
    notes: list[str] = []
    parts = []
    for image, path in map(image_and_path, tables):
        with about(path.name):
            table, skipped = read_features(path, reading)
            parts.append((path, image, aligned(table, cohort)))
        if skipped:
            notes.append(f"{path.name}: not features, and so not read: {listed(skipped)}.")
    return _merged(parts, cohort.index, notes)


def image_and_path(given: str | Path) -> tuple[str, Path]:
    """Of TABLE or IMAGE=TABLE."""
    named = None if Path(given).exists() else re.fullmatch(r"([A-Za-z][A-Za-z\d]*)=(.+)", str(given))
    return (image_named(named[1]), Path(named[2]).expanduser()) if named else ("", Path(given))


def read_features(path: Path, reading: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """Numbers indexed by id, and the headings that hold something else. Errors and infinities are unknown."""
    # The sheet and the columns that were named are the cohort's.
    options = ReadOptions(decimal=reading.decimal, encoding=reading.encoding)
    cells = read_cells(path, options, _count_words)
    said = {heading: words(heading) for heading in cells.columns}
    named = headings.candidates("id", cells.columns, said, path.parent)
    id_heading = next((h for h in (reading.columns.get("id"), *(g[0] for g in named)) if h in said), next(iter(said)))
    # A row without an id is a total or a remark.
    cells.keep([bool(cell) for cell in cells.columns[id_heading]])
    ids, reader = cells.columns.pop(id_heading), FieldReader(cells, options, path.parent)
    if repeated := [name for name, count in Counter(map(id_key, ids)).items() if count > 1]:
        rows = [str(row) for row, name in zip(cells.rows, ids, strict=True) if id_key(name) == repeated[0]]
        raise GliomaError(
            f"Rows {listed(rows)} have the same id under {id_heading!r}. A feature table has one row a patient: "
            "put each image or region in a table of its own."
        )
    values, skipped = {}, []
    for heading in cells.columns:
        if is_feature(heading) and (numbers := _numbers(heading, cells, reader)) is not None:
            values[heading] = numbers
        else:
            skipped.append(heading)
    if not values or not ids:
        raise GliomaError("The table has no features. It needs a row a patient: an id, and then numbers.")
    return _finite(pd.DataFrame(values, index=list(map(str, ids)))), skipped


def _count_words(cells: Sequence[str]) -> int:
    """The row of headings is the one with the most words in it."""
    return sum(bool(re.search(r"[^\W\deE]", cell)) and not is_missing(cell) for cell in cells[:500])


def _numbers(heading: str, cells: Cells, reader: FieldReader) -> list[float] | None:
    """None for a column of text. A stray word among numbers is a mistake, which would otherwise cost the feature."""
    column = cells.columns[heading]
    column[:] = ["" if len(cell) < 10 and _INFINITE.fullmatch(cell) else cell for cell in column]
    values = reader.covariate(heading)
    if not any(isinstance(value, str) for value in values):
        return values  # type: ignore[return-value]
    known = [(row, cell) for row, cell in zip(cells.rows, column, strict=True) if not is_unknown(cell)]
    odd = [(row, cell) for row, cell in known if not readings(cell)]
    if odd and len(odd) < len(known) / 2:
        raise GliomaError(f"Column {heading!r}, row {odd[0][0]}: {odd[0][1]!r} is not a number. Correct or empty it.")
    return None


def _finite(values: pd.DataFrame) -> pd.DataFrame:
    array = values.to_numpy(float, na_value=np.nan)
    return pd.DataFrame(np.where(np.abs(array) < _LARGEST, array, np.nan), values.index, values.columns)


def aligned(table: pd.DataFrame, cohort: pd.DataFrame) -> pd.DataFrame:
    """The table's rows for the cohort's patients, under the cohort's index. The table's own index holds its ids."""
    ids = pd.DataFrame({"id": table.index})
    rows = match_ids(cohort, ids)
    require_a_match(rows, cohort, ids, "The ids are read from a column named id, or else from the first.")
    found = {index: row for index, row in zip(cohort.index, rows, strict=True) if row is not None}
    return table.iloc[list(found.values())].set_axis(list(found))


def _merged(parts: list[tuple[Path, str, pd.DataFrame]], index: pd.Index, notes: list[str]) -> Features:
    """Tables of different patients are stacked, and tables of different features stand side by side.

    Where two give the same features of the same patients, each file's name must say which image it is of.
    """
    if _clash(parts):
        parts = [(path, name or recognise(path.name.partition(".")[0]) or "", table) for path, name, table in parts]
    if clash := _clash(parts):
        raise GliomaError(
            f"{clash[0].name} and {clash[1].name} give the same features for the same patients. Say which image each "
            f"is of, as in --features t1c={clash[0].name}."
        )
    merged, sources = pd.DataFrame(), dict[str, str]()
    for _, name, table in parts:
        columns = _prefixed(name, table)
        sources |= {column: name or source_of(column) for column in columns}
        merged = table.set_axis(columns, axis=1) if merged.empty else _filled(merged, table.set_axis(columns, axis=1))
    return Features(merged.reindex(index), sources, notes)


def _prefixed(name: str, table: pd.DataFrame) -> list[str]:
    return [column if not name or column.startswith(f"{name}_") else f"{name}_{column}" for column in table]


def _clash(parts: list[tuple[Path, str, pd.DataFrame]]) -> tuple[Path, Path] | None:
    for n, (path, name, table) in enumerate(parts):
        for other_path, other_name, other in parts[:n]:
            shared = set(_prefixed(name, table)) & set(_prefixed(other_name, other))
            if shared and len(table.index.intersection(other.index)):
                return other_path, path
    return None


def _filled(one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    index, columns = one.index.union(other.index), one.columns.union(other.columns, sort=False)
    first, second = (table.reindex(index=index, columns=columns).to_numpy() for table in (one, other))
    return pd.DataFrame(np.where(np.isnan(first), second, first), index, columns)


def keeping(features: Features, columns: Sequence[str], *notes: str) -> Features:
    sources = {column: features.sources[column] for column in columns}
    return replace(features, values=features.values[list(columns)], sources=sources, notes=[*features.notes, *notes])


def with_shapes(features: Features, wanted: Mapping[str, str]) -> Features:
    """With each `wanted` column, and its image, that a batch's table holds under a name without the image."""
    found = [name for name in wanted if name not in features.sources and batch_name(name) in features.sources]
    copies = features.values[[batch_name(name) for name in found]].set_axis(found, axis=1)
    sources = features.sources | {name: wanted[name] for name in found}
    return replace(features, values=pd.concat([features.values, copies], axis=1), sources=sources)


def is_feature(heading: str) -> bool:
    """For a feature table, in which every column of numbers is a feature unless its name says otherwise."""
    said = words(heading)
    if re.search(r"\b(diagnostics|general info)\b", said) or _LABEL_WORDS.search(said):
        return False
    # GLCM's inverse difference is also called ID.
    return "glcm" in said or not (_BOOKKEEPING.fullmatch(said) or headings.is_heading(heading))


def is_named_as_feature(heading: str) -> bool:
    """For a cohort table, in which a column is a covariate unless it starts with an image or is PyRadiomics'."""
    first, _, rest = heading.partition("_")
    named = (rest and first.lower() in _IMAGES) or _OURS.match(heading) or _PYRADIOMICS.match(heading)
    return bool(named) and is_feature(heading)


def image_named(word: str) -> str:
    """`T1CE` is `t1c`. A word that is no known image names a group of its own."""
    return _IMAGES.get(word.lower(), word.lower())


def source_of(heading: str) -> str:
    """The first image that a feature's name mentions.

    >>> [source_of(name) for name in ("TEXTURE_GLCM_ED_T1Gd_Contrast", "asl_core_original_glcm_Id", "VOLUME_ET")]
    ['t1c', 'asl', 'other']
    """
    if ours := _OURS.match(heading):
        return ours[1]
    first, *rest = words(heading).split() or [""]
    # Within a name, two letters such as AD or MD are as likely to mean something else.
    mentioned = [first, *(word for word in rest if len(word) > 2 or word in ("t1", "t2"))]
    return next((_IMAGES[word] for word in mentioned if word in _IMAGES), OTHER)
