"""A study that was checked and prepared, and the one way to place a mask on it."""

from dataclasses import dataclass, replace
from typing import Self

from gliomakit.core.flags import Flag
from gliomakit.core.progress import Progress, silent
from gliomakit.core.sequences import SequenceOrderError
from gliomakit.imaging.image import Grid
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.preprocess.brain import Device
from gliomakit.preprocess.drawn import registered_mask, shows_a_brain
from gliomakit.preprocess.mask_match import check_mask
from gliomakit.preprocess.mismatch import Mismatch, refuse_or_flag
from gliomakit.preprocess.prepare import DEFAULTS, PreparedStudy, PrepareOptions, prepare


def options_for(trusted: bool, options: PrepareOptions = DEFAULTS) -> PrepareOptions:
    """The options for one row of a cohort. A `trusted` row overrules both checks."""
    return replace(options, check_order=False, check_match=False) if trusted else options


@dataclass(frozen=True)
class Scans:
    """`study` names each sequence as its image showed it to be. A crop of a brain cannot be `prepared`."""

    study: Study
    prepared: PreparedStudy | None = None
    options: PrepareOptions = DEFAULTS

    @classmethod
    def of(
        cls,
        study: Study,
        options: PrepareOptions = DEFAULTS,
        *,
        require_brain: bool = False,
        device: Device = "cpu",
        progress: Progress = silent,
    ) -> Self:
        """Check and prepare a study. A crop is taken as it is, unless the caller will `require_brain`."""
        if not require_brain and not shows_a_brain(study):
            return cls.unprepared(study, options)
        prepared = prepare(study, options, device=device, progress=progress)
        return cls(prepared.study, prepared, options)

    @classmethod
    def unprepared(cls, study: Study, options: PrepareOptions = DEFAULTS) -> Self:
        """A study as it is. Only preparation can tell sequences apart, so their names must say which is which."""
        if study.provisional and options.check_order:
            raise SequenceOrderError(
                "The names do not say which scan is which sequence, and these images cannot be prepared to tell. "
                "Say which scan to use for each sequence."
            )
        return cls(study, None, options)

    @property
    def grid(self) -> Grid:
        """The grid of the reference sequence, on which results are returned."""
        return self.study.images[self.study.reference].grid

    @property
    def flags(self) -> tuple[Flag, ...]:
        return (*self.study.flags, *(self.prepared.flags if self.prepared else ()))

    def register(self, mask: TumourMask, *, check: bool = True) -> tuple[TumourMask, tuple[Flag, ...]]:
        """The mask in the reference's patient space, still in the voxels that it was drawn in.

        A mask that does not fit the scans is refused. Leave out the `check` only for an edit of a mask that passed it.
        """
        flags = self._check_made_for(mask) if check else ()
        if self.prepared is None:
            return mask, flags
        mask, registration_flags = registered_mask(mask, self.study, self.prepared)
        flags += registration_flags
        if check:
            flags += check_mask(mask, self.prepared, trusted=not self.options.check_match)
        return mask, flags

    def _check_made_for(self, mask: TumourMask) -> tuple[Flag, ...]:
        """One scan in common is enough, so that a sequence can be added to a study or replaced."""
        if not mask.made_for or mask.made_for & self.study.fingerprints():
            return ()
        other_scans = Mismatch(
            "trusted_mask",
            "The mask was saved with other scans than these.",
            "Check that both are of the same patient and examination.",
        )
        return refuse_or_flag([other_scans], trusted=not self.options.check_match)

    def place(self, mask: TumourMask, *, check: bool = True) -> tuple[TumourMask, tuple[Flag, ...]]:
        """As `register`, but on the reference's grid."""
        mask, flags = self.register(mask, check=check)
        return resample_mask(mask, self.grid), flags
