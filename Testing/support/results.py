"""Comparing stored results."""


def leaves(tree, path=""):
    """Each plain value of nested JSON, under its path."""
    if not isinstance(tree, dict | list):
        return {path: tree}
    branches = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {key: leaf for name, branch in branches for key, leaf in leaves(branch, f"{path}/{name}").items()}
