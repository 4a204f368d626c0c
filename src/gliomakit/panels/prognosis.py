"""The prognosis on the screen."""

from slicer.i18n import tr as _

from gliomakit.core import opinions, summary
from gliomakit.core.results import Result
from gliomakit.panels.findings import Numbers
from gliomakit.panels.parts import HEADLINE, SMALL, fill_form, set_font, show_text
from gliomakit.scene.survival_chart import scoring


class Prognosis(Numbers):
    form = "Prognosis"

    def fill(self, result: Result) -> None:
        ui, survival, opinion = self.ui, result.survival, scoring(result)
        set_font(ui.groupLabel, bold=True, scale=HEADLINE)
        for note in (ui.noteLabel, ui.scoreNoteLabel):
            set_font(note, scale=SMALL)
        group, *rows = summary.survival_rows(survival) if survival else [(_("No prediction"),)]
        ui.groupLabel.text = ": ".join(group)
        fill_form(ui.figures, [*rows, summary.volume_rows(result)[0]])
        show_text(ui.noteLabel, survival.note if survival else None)
        ui.scoreGroup.visible = opinion is not None
        if opinion and opinion.score:
            ui.scoreGroup.title = opinions.title(opinion).replace("&", "&&")
            fill_form(ui.scoreFigures, opinions.score_rows(opinion.score))
            differs = survival and survival.group not in (None, opinion.score.group)
            why = _("The risk group above is another model's, with its own cut-off.") if differs else None
            show_text(ui.scoreNoteLabel, " ".join(filter(None, [opinion.score.note, why])))
        ui.plotButton.visible = bool(survival or opinion)
