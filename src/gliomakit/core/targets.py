"""A researcher's own target: any column of two values, or any pair of time and event.

A binary one is fitted and scored as the output `OWN_TARGET`, beside the markers. A time to an event is fitted and
scored as `survival`. The model's card says which columns those stand for.
"""

from collections import ChainMap
from collections.abc import Mapping
from typing import TypedDict

from gliomakit.core.names import MARKERS, Marker

OWN_TARGET = "own_target"
# Every output that has two classes.
BINARY: Mapping[str, Marker] = ChainMap(
    {OWN_TARGET: Marker("The target", "positive", "negative", follows_idh=False)}, MARKERS
)


class Target(TypedDict):
    """`column` holds the class or the event, as `positive` or `negative`. A binary target has no `time` or `unit`."""

    column: str
    positive: str
    negative: str
    time: str
    unit: str
