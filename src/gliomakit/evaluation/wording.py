"""The pieces of a report, and how its numbers are written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gliomakit.core.names import SURVIVAL, Marker
from gliomakit.core.targets import BINARY, OWN_TARGET
from gliomakit.evaluation.records import Interval, Metrics, Statistic
from gliomakit.survival.time import ENDPOINTS, Endpoint

NONE = "\N{EN DASH}"
_OUTCOMES = {SURVIVAL: "Survival", "pfs": "Progression-free survival"}

Row = dict[str, str]


@dataclass(frozen=True)
class Table:
    """`stem` names its CSV file within its section. Without one, the title does."""

    rows: list[Row]
    caption: str = ""
    title: str = ""
    stem: str = ""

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
class Plot:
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
    plots: Sequence[Plot] = ()
    # What the names of its CSV files begin with, in place of the title.
    stem: str = ""


def title_of(output: str) -> str:
    return BINARY[output].title if output in BINARY else _OUTCOMES.get(output, output)


def marker_of(metrics: Metrics, output: str) -> Marker:
    """The words for an output of two classes. A researcher's own target has those of its column."""
    if output == OWN_TARGET and (target := metrics.get("target")):
        return replace(BINARY[output], title=target["column"], altered=target["positive"], unaltered=target["negative"])
    return BINARY[output]


def endpoint_of(metrics: Metrics, endpoint: str) -> Endpoint:
    """The words for an endpoint. A researcher's own time to an event stands in the place of overall survival."""
    if (target := metrics.get("target")) and target["time"]:
        for name, usual in ENDPOINTS.items():
            if (target["column"], target["time"]) == (f"{name}_event", f"{name}_days"):
                return usual
        return replace(ENDPOINTS[endpoint], title=f"Time to {target['column']}", state="Event-free", events="events")
    return ENDPOINTS[endpoint]


def output_title(metrics: Metrics, output: str) -> str:
    if output == SURVIVAL and metrics.get("target"):
        return endpoint_of(metrics, "os").title
    return marker_of(metrics, output).title if output in BINARY else title_of(output)


def statistic_of(output: str) -> tuple[Statistic, str]:
    """Its key and its title."""
    return ("auc", "AUC") if output in BINARY else ("c_index", "C-index")


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def baseline_name(metrics: Metrics) -> str:
    return str(metrics.get("baseline_name", "Baseline"))


def number(metric: Interval | None, style: str = ".3f", between: str = " ") -> str:
    """A value and its interval. In a table of many columns, `between` is a line break."""
    if not metric or metric["value"] is None:
        return NONE
    interval = "" if metric["low"] is None else f"{between}({metric['low']:{style}} to {metric['high']:{style}})"
    return f"{metric['value']:{style}}{interval}"


def plain(value: float | None, style: str = ".3f") -> str:
    return NONE if value is None else f"{value:{style}}"


def p_text(test: Mapping[str, object] | None, named: bool = False) -> str:
    """The `p_value` of any record that has one."""
    p = test.get("p_value") if test else None
    if not isinstance(p, int | float):
        return NONE
    if p < 0.001:
        return "P < 0.001" if named else "<0.001"
    return f"P = {p:.3f}" if named else f"{p:.3f}"
