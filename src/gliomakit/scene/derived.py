"""Nodes computed from a case, such as its overlays. They are saved with the scene, and go when the case does.

Each is linked from the parameter node by a group and a name.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

import slicer

from gliomakit.core.messages import Voxels
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import nodes_of, set_visible
from gliomakit.scene.volumes import DERIVED, set_content

OVERLAY, PREPARED, MARKS, ANATOMY, SURFACES = "Overlay", "Prepared", "Marks", "Anatomy", "Surfaces"
COLOURS = "Colours"
SCAN, LABELS = "vtkMRMLScalarVolumeNode", "vtkMRMLLabelMapVolumeNode"
# The names in each group.
INDEX = "Derived"
FOLDER = "GliomaKit"


class Derived:
    def __init__(self, parameters: Any) -> None:
        self.parameters, self.scene = parameters, parameters.GetScene()

    def _index(self) -> dict[str, list[str]]:
        return json.loads(self.parameters.GetParameter(INDEX) or "{}")

    def _list(self, group: str, names: Collection[str]) -> None:
        self.parameters.SetParameter(INDEX, json.dumps(self._index() | {group: list(names)}))

    def get(self, group: str, name: str) -> Any | None:
        return self.parameters.GetNodeReference(f"{group}.{name}")

    def of(self, group: str) -> dict[str, Any]:
        return {name: node for name in self._index().get(group, []) if (node := self.get(group, name))}

    def node(self, group: str, name: str, class_name: str, title: str, content: Voxels | None = None) -> Any:
        """The node of that name, made if need be, and given `content` if it is a volume."""
        node = self.get(group, name) or getattr(slicer, class_name)()
        if content:
            set_content(node, content)
        if not node.GetScene():
            node.SetName(title)
            node.SetAttribute(DERIVED, title)  # So that it is not taken for one of the patient's scans.
            self.scene.AddNode(node)
            self._file(node)
            self._list(group, dict.fromkeys([*self.of(group), name]))
            self.parameters.SetNodeReferenceID(f"{group}.{name}", node.GetID())
        return node

    def _file(self, node: Any) -> None:
        """In the Data module they share a folder."""
        tree = self.scene.GetSubjectHierarchyNode()
        if tree and (item := tree.GetItemByDataNode(node)):
            root = tree.GetSceneItemID()
            tree.SetItemParent(item, tree.GetItemChildWithName(root, FOLDER) or tree.CreateFolderItem(root, FOLDER))

    def put_overlays(self, overlays: Mapping[str, Voxels]) -> None:
        self.remove(OVERLAY, but=overlays)
        for name, content in overlays.items():
            self.node(OVERLAY, name, SCAN, _("Overlay {name}").format(name=name), content)

    def remove(self, group: str, but: Collection[str] = ()) -> None:
        for name, node in self.of(group).items():
            if name not in but:
                self._take_out_of_views(node)
                self.scene.RemoveNode(node)

    def _take_out_of_views(self, node: Any) -> None:
        """A view whose volume is removed turns to any other, which may be another patient's."""
        for layers in nodes_of(self.scene, "vtkMRMLSliceCompositeNode"):
            for layer in ("Background", "Foreground", "Label"):
                if getattr(layers, f"Get{layer}VolumeID")() == node.GetID():
                    getattr(layers, f"Set{layer}VolumeID")(None)

    def detach(self) -> list[Any]:
        """Hide every node and let go of it. Removing them takes long, and is left to the caller."""
        nodes = []
        for group in self._index():
            for name, node in self.of(group).items():
                self._take_out_of_views(node)
                if group != COLOURS:
                    set_visible(node, False)
                self.parameters.RemoveNodeReferenceIDs(f"{group}.{name}")
                nodes.append(node)
        return nodes

    def clear(self) -> None:
        for node in self.detach():
            self.scene.RemoveNode(node)
