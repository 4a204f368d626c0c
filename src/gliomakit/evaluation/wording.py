"""The pieces of a report, and how its numbers are written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.evaluation.figures import Figures

NONE = "\N{EN DASH}"
_OUTCOMES = {SURVIVAL: "Survival", "pfs": "Progression-free survival"}

Row = dict[str, str]


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    caption: str = ""
    title: str = ""

    @property
    def headings(self) -> list[str]:
        """Those under which some row has a value."""
        named = dict.fromkeys(heading for row in self.rows for heading in row)
        return [heading for heading in named if any(row.get(heading, NONE) != NONE for row in self.rows)]

    @property
    def cells(self) -> list[list[str]]:
        headings = self.headings
        return [[row.get(heading, NONE) for heading in headings] for row in self.rows]


@dataclass(frozen=True)
class Picture:
    """`stem` names its file. A wide one takes the report's whole column."""

    stem: str
    title: str
    svg: str
    wide: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    tables: Sequence[Table]
    pictures: Sequence[Picture] = ()


def title_of(output: str) -> str:
    return MARKERS[output].title if output in MARKERS else _OUTCOMES.get(output, output)


def number(figure: Figures | None, style: str = ".3f", between: str = " ") -> str:
    """A value and its interval. In a table of many columns, `between` is a line break."""
    if not figure or figure["value"] is None:
        return NONE
    interval = "" if figure["low"] is None else f"{between}({figure['low']:{style}} to {figure['high']:{style}})"
    return f"{figure['value']:{style}}{interval}"


def plain(value: float | None, style: str = ".3f") -> str:
    return NONE if value is None else f"{value:{style}}"


def p_text(test: Figures | None, named: bool = False) -> str:
    if not test or test.get("p_value") is None:
        return NONE
    p = test["p_value"]
    if p < 0.001:
        return "P < 0.001" if named else "<0.001"
    return f"{'P = ' * named}{p:.3f}"


def groups_of(figures: Figures, subgroups: Figures | None = None) -> Iterator[tuple[str, Figures]]:
    """All patients, each site if there are several, and each subgroup."""
    yield "All patients", figures["pooled"]
    if len(figures.get("sites", ())) > 1:
        yield from figures["sites"].items()
    for groups in (subgroups or {}).values():
        yield from groups.items()


def group_rows(figures: Figures, describe: Callable[[Figures], Row], subgroups: Figures | None = None) -> list[Row]:
    return [{"": name, **describe(group)} for name, group in groups_of(figures, subgroups)]


def baseline_name(summary: Figures) -> str:
    return str(summary.get("baseline_name", "Baseline"))


def ranking_table(summary: Figures, figures: Figures, cases: str, subgroups: Figures | None) -> Table:
    """The AUC or the C-index beside each rival's. `cases` heads the count of altered patients, or of events."""
    key, statistic = ("auc", "AUC") if "auc" in figures["pooled"] else ("c_index", "C-index")

    def describe(group: Figures) -> Row:
        row = {"Patients": str(group["patients"]), cases: str(group.get("altered", group.get("deaths")))}
        row[statistic] = number(group[key], between="\n")
        for name, title in (("age_alone", "Age alone"), ("baseline", baseline_name(summary))):
            rival = group.get(name)
            row[title] = plain(rival and rival[key]["value"])
            lead = number(rival and rival["lead"], "+.3f", f", {p_text(rival, named=True)}\n")
            row[f"Lead over {title[0].lower() + title[1:] if title[1:].islower() else title}"] = lead
        return row

    test = "DeLong's test" if key == "auc" else "the paired jackknife"
    return Table(group_rows(figures, describe, subgroups), f"P is from {test}.")


def verdict(figures: Figures) -> str:
    if figures["within_sites"] is None:
        return "too few patients to judge"
    return "beats chance" if figures["beats_chance"] else "does not beat chance"


def judgement(summary: Figures, output: str, figures: Figures) -> str:
    """The opening of an output's section."""
    if output in summary.get("not_evaluated", {}):
        return f"Not evaluated: {summary['not_evaluated'][output]}."
    group = "one site and one IDH group" if figures.get("within_idh") else "one site"
    value = f"{number(figures['within_sites'])}, which " if figures["within_sites"] else ""
    reason = summary.get("not_predictable", {}).get(output)
    refusal = f" Not predictable: {reason}." if reason else ""
    return f"Comparing only patients of {group}: {value}{verdict(figures)}.{refusal}"
