"""Reading one patient's study, from a folder or from files by sequence name."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from gliomakit.core.errors import GliomaError
from gliomakit.core.flags import Flag
from gliomakit.core.machine import cores
from gliomakit.core.maps import MAPS
from gliomakit.core.names import SEQUENCES
from gliomakit.core.sequences import (
    GUESSED,
    NO_SCANS,
    T1_WEIGHTED,
    is_excluded,
    mentions_contrast,
    recognise,
    says_treated,
    spelt_sequence,
)
from gliomakit.imaging.checks import check_images, title
from gliomakit.imaging.dicom_sequences import MIN_SLICES, sequence_of
from gliomakit.imaging.dicom_series import Series, find_series, list_files, require_one_patient, study_dates
from gliomakit.imaging.file_sequences import require_one_study, sort_files
from gliomakit.imaging.formats import IMAGE_ENDINGS, NIFTI_ENDINGS, has_ending
from gliomakit.imaging.in_memory import IN_MEMORY, InMemory, volume_of
from gliomakit.imaging.maps import anchor_of, leaders, listed_maps, maps_within, marks_gaps
from gliomakit.imaging.read import Source, count_frames, locate, read_stored, require_content
from gliomakit.imaging.stored import Stored
from gliomakit.imaging.study import Study

# Given a sequence and what it might be, returns one of those, or None to go without that sequence.
Choose = Callable[[str, list[str]], str | None]
GivenImage: TypeAlias = str | Path | InMemory
MAX_LISTED = 12


@dataclass(frozen=True)
class _Candidate:
    source: Source | Stored
    sequence: str | None
    guessed: bool = False

    @property
    def title(self) -> str:
        if isinstance(self.source, Stored):
            return IN_MEMORY
        return self.source.title if isinstance(self.source, Series) else str(self.source)

    @property
    def derived(self) -> bool:
        return isinstance(self.source, Series) and self.source.text("ImageType").startswith("DERIVED")

    @property
    def silent_on_contrast(self) -> bool:
        if isinstance(self.source, Series):
            return not mentions_contrast(self.source.description)
        return self.sequence == "t1" and isinstance(self.source, Path) and not mentions_contrast(self.source.name)


def read_study(
    source: str | Path | Mapping[str, GivenImage],
    *,
    choose: Choose | None = None,
    overrides: Mapping[str, GivenImage] | None = None,
    before_voxels: Callable[[], None] | None = None,
) -> Study:
    """Read a study folder, or files or images by sequence name. `overrides` replace or add to the folder's scans.

    A name may be spelt in any usual way, such as `T1c`, `t1ce` or `T1 post`. The name `maps` stands for all the maps
    in a folder that `glioma maps` wrote. Where names leave a doubt, `choose` is asked. Without it, up to four unnamed
    scans get `provisional` names, as two T1s always do, and preparation tells from the images which is which.

    `before_voxels` is called once the scans are chosen, to start work that can go on while they are read.
    """
    if not isinstance(source, str | PathLike | Mapping):
        raise GliomaError('A study is a folder, or its images by sequence, such as {"t1c": image, "flair": image}.')
    given = _respelt(source if isinstance(source, Mapping) else {}) | _respelt(overrides or {})
    if "maps" in given:
        given = {**listed_maps(Path(str(given.pop("maps")))), **given}
    elif not isinstance(source, Mapping):
        given = {**maps_within(Path(source)), **given}
    chosen = {name: _Candidate(_located(one), name) for name, one in given.items()}
    flags: list[Flag] = []
    if not isinstance(source, Mapping):
        chosen, flags = _assign(Path(source), chosen, choose)
    if not chosen:
        raise GliomaError(
            "No scan was given. Give a study folder, or at least one of --t1, --t1c, --t2 and --flair.", NO_SCANS
        )
    # A name such as "t2_axial" is that of a further image only if the study has its T2.
    for name in list(chosen):
        if (sequence := recognise(name)) in SEQUENCES and sequence not in chosen:
            chosen[str(sequence)] = chosen.pop(name)
    if provisional := frozenset(name for name, one in chosen.items() if one.guessed):
        flags.append(Flag(GUESSED, "The names do not say which scan is which sequence, so their order is a guess."))
    chosen = {name: chosen[name] for name in (*SEQUENCES, *chosen) if name in chosen}

    series = [one.source for one in chosen.values() if isinstance(one.source, Series)]
    require_one_patient(series, "The scans given")
    for one in series:
        if (modality := one.text("Modality")) not in ("MR", "OT", ""):
            raise GliomaError(f"{one.title} is a {modality} series. Only MRI can be used.")
    if len(study_dates(series)) > 1:
        flags.append(
            Flag("different_dates", "The scans are of different dates, and the tumour may have changed between them.")
        )

    if before_voxels:
        before_voxels()
    images, sources = {}, {name: one.title for name, one in chosen.items()}
    gapped = frozenset[str]()
    for (name, candidate), stored in zip(chosen.items(), _read_all(chosen.values()), strict=True):
        gapped |= {name} if marks_gaps(name, stored.array) else set()
        images[name], repairs = stored.to_image(candidate.title, masked=name in gapped)
        flags += [Flag("repaired", f"{title(name)}: {repair}") for repair in repairs]
    check_images(images, sources)
    age = next(filter(None, (one.age for one in series)), None)
    patient_name = next(filter(None, (one.patient_name for one in series)), None)
    anchors = {name: anchor_of(one.source) for name, one in chosen.items() if name in MAPS}
    files = {name: one.source.slices[0].path for name, one in chosen.items() if isinstance(one.source, Series)}
    folder = None if isinstance(source, Mapping) else Path(source)
    treated = any(says_treated(name) for one in chosen.values() for name in _names(one.source, folder))
    return Study(
        images,
        sources,
        age,
        patient_name,
        tuple(flags),
        follows=leaders(images, anchors),
        files=files,
        gapped=gapped,
        treated=treated,
        provisional=provisional,
    )


def _read_all(candidates: Collection[_Candidate]) -> Iterator[Stored]:
    """NIfTI files are unpacked side by side. pydicom is plain Python, and gains nothing from threads."""

    def read(source: Source | Stored) -> Stored:
        return source if isinstance(source, Stored) else read_stored(source)

    sources = [one.source for one in candidates]
    if all(isinstance(source, Path) and has_ending(source, NIFTI_ENDINGS) for source in sources):
        with ThreadPoolExecutor(cores()) as pool:
            return pool.map(read, sources)
    return map(read, sources)


def _located(given: GivenImage) -> Source | Stored:
    return locate(Path(given)) if isinstance(given, str | PathLike) else volume_of(given)


def _respelt(files: Mapping[str, GivenImage]) -> dict[str, GivenImage]:
    """The files, with our own spelling for the name of each sequence and map."""
    spellings: dict[str, str] = {}
    for name in files:
        ours = name.lower() if name.lower() in MAPS else spelt_sequence(name) or name
        if ours in spellings:
            raise GliomaError(f"{spellings[ours]!r} and {name!r} both name the {title(ours)}. Give only one of them.")
        spellings[ours] = name
    return {ours: files[name] for ours, name in spellings.items()}


def _names(source: Source | Stored, study: Path | None) -> list[str]:
    """The names that describe a scan: its own, and its folders' up to the study's. Those above describe a project."""
    if isinstance(source, Stored):
        return []
    path = (source.slices[0].path if isinstance(source, Series) else source).absolute()
    if study and path.parent.is_relative_to(study.absolute()):
        top = study.absolute()
    else:
        top = path.parent.parent if recognise(path.parent.name) else path.parent
    # BIDS names the session one folder above the scans.
    top = top.parent if top.name == "anat" else top
    names = [top.name, *path.relative_to(top).parts]
    return [*names, source.description, source.text("StudyDescription")] if isinstance(source, Series) else names


def _assign(
    folder: Path, given: Mapping[str, _Candidate], choose: Choose | None
) -> tuple[dict[str, _Candidate], list[Flag]]:
    chosen = dict(given)
    taken = {file for one in given.values() for file in _files(one.source)}
    candidates = [one for one in _candidates(folder) if taken.isdisjoint(_files(one.source))]
    unnamed = [one for one in candidates if one.sequence is None]
    nothing_named = not given and len(unnamed) == len(candidates)
    if nothing_named and len(unnamed) == 1 and isinstance(path := unnamed[0].source, Path):
        frames = count_frames(path)
        unnamed = (
            [_Candidate(Path(f"{path}#{n}"), None) for n in range(frames)] if 1 < frames <= MAX_LISTED else unnamed
        )
    if nothing_named and not choose and 0 < len(unnamed) <= len(SEQUENCES):
        return _guess(SEQUENCES, unnamed), []
    if nothing_named and not (choose and unnamed):
        raise GliomaError(
            f"No T1, T1c, T2 or FLAIR was recognised in {folder}. "
            + (f"It holds: {_listed(unnamed)}. " if unnamed else "")
            + "Say which is which with --t1 FILE, --t1c FILE, --t2 FILE and --flair FILE."
        )
    weighted = [one for one in candidates if one.sequence in T1_WEIGHTED]
    weighted = [one for one in weighted if not one.derived] or weighted
    # Two T1s may be the scans before and after contrast. Some scanners record the agent in both.
    alike = len(weighted) == 2 and weighted[0].sequence == weighted[1].sequence
    if alike and chosen.keys().isdisjoint(T1_WEIGHTED) and any(one.silent_on_contrast for one in weighted):
        chosen |= _guess(T1_WEIGHTED, weighted)
    for name in SEQUENCES:
        if name in chosen:
            continue
        named = [one for one in candidates if one.sequence == name]
        # A reformat holds nothing that its original does not.
        options = unnamed if nothing_named else [one for one in named if not one.derived] or named
        if len(options) == 1 and not nothing_named:
            chosen[name] = options[0]
        elif options and (answer := _ask(name, options, choose)):
            chosen[name] = answer
            unnamed = [one for one in unnamed if one is not answer]
    missing = [name for name in SEQUENCES if name not in chosen]
    if not (missing and unnamed) or nothing_named:
        return chosen, []
    # File names can identify the patient, and warnings are printed in the report.
    return chosen, [
        Flag(
            "unused_scans",
            f"No {' or '.join(map(title, missing))} was recognised, and {len(unnamed)} unrecognised "
            f"scan{'s' * (len(unnamed) > 1)} in the folder went unused. Name one with --{missing[0]} FILE.",
        )
    ]


def _guess(names: Sequence[str], candidates: Sequence[_Candidate]) -> dict[str, _Candidate]:
    return {name: replace(one, guessed=True) for name, one in zip(names, candidates, strict=False)}


def _ask(name: str, options: Sequence[_Candidate], choose: Choose | None) -> _Candidate | None:
    if choose is None:
        raise GliomaError(
            f"More than one scan could be the {title(name)}: {_listed(options)}. Choose one with --{name} FILE."
        )
    by_title = {one.title: one for one in options}
    answer = choose(name, list(by_title))
    if answer is not None and answer not in by_title:
        raise GliomaError(f"{answer!r} is not one of the scans that could be the {title(name)}.")
    return None if answer is None else by_title[answer]


def _candidates(folder: Path) -> list[_Candidate]:
    """Everything in the folder that is, or might be, one of the four sequences."""
    require_content(folder)
    files = list_files(folder) if folder.is_dir() else [folder]
    root = folder if folder.is_dir() else folder.parent
    by_file = sort_files([path for path in files if has_ending(path, IMAGE_ENDINGS)], root)
    require_one_study([path for path, sequence in by_file.items() if sequence], folder)
    candidates = [_Candidate(path, sequence) for path, sequence in by_file.items()]

    series = find_series(files)
    require_one_patient(series, folder)
    scans = [one for one in series if one.text("Modality") in ("MR", "")]
    if series and not scans and not candidates:
        raise GliomaError(f"{folder} holds a {series[0].text('Modality')} series and no MRI. Only MRI can be used.")
    if len(dates := study_dates(scans)) > 1:
        raise GliomaError(f"{folder} holds studies of more than one date ({', '.join(dates)}). Give the folder of one.")
    for one in scans:
        sequence = sequence_of(one)
        if sequence in SEQUENCES or (
            not sequence and len(one.slices) >= MIN_SLICES and not is_excluded(one.description)
        ):
            candidates.append(_Candidate(one, sequence))
    return candidates


def _files(source: Source | Stored) -> set[Path]:
    if isinstance(source, Stored):
        return set()
    return {one.path.resolve() for one in source.slices} if isinstance(source, Series) else {source.resolve()}


def _listed(candidates: Sequence[_Candidate]) -> str:
    return "; ".join(one.title for one in candidates[:MAX_LISTED]) + "; ..." * (len(candidates) > MAX_LISTED)
