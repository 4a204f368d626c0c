"""Tables count in days, and results in months."""

from dataclasses import dataclass

DAYS_PER_MONTH = 365.25 / 12
LANDMARK_MONTHS = (12, 36, 60)


@dataclass(frozen=True)
class Endpoint:
    """`state` is that of a patient without an event. `prefix` goes before the names of its scores."""

    title: str
    state: str
    events: str
    prefix: str


# A cohort has `<endpoint>_days` and `<endpoint>_event`.
ENDPOINTS = {
    "os": Endpoint("Overall survival", "Alive", "deaths", ""),
    "pfs": Endpoint("Progression-free survival", "Progression-free", "events", "pfs_"),
}
