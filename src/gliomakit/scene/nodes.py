"""What is done to nodes of any kind."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gliomakit.scene.i18n import tr as _


def nodes_of(scene: Any, class_name: str) -> list[Any]:
    return [scene.GetNthNodeByClass(n, class_name) for n in range(scene.GetNumberOfNodesByClass(class_name))]


@contextmanager
def modifying(node: Any) -> Iterator[Any]:
    """Observers see the changes made within as one. The views would work anew after each."""
    state = node.StartModify()
    try:
        yield node
    finally:
        node.EndModify(state)


def file_of(node: Any) -> Path | None:
    storage = node.GetStorageNode()
    return Path(storage.GetFileName()) if storage and storage.GetFileName() else None


def set_visible(node: Any | None, visible: bool) -> None:
    if node and node.GetDisplayNode():
        node.GetDisplayNode().SetVisibility(visible)


def dated(title: str, current: bool) -> str:
    """A node's name or title, saying so if the node is out of date."""
    suffix = " " + _("(out of date)")
    return title.removesuffix(suffix) + ("" if current else suffix)


def unused_name(scene: Any, name: str) -> str:
    """Slicer alone would also number a name whose node is gone, such as a patient's who is opened again."""
    return str(scene.GenerateUniqueName(name)) if scene.GetFirstNodeByName(name) else name
