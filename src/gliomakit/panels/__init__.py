"""Qt widgets that both Slicer modules use."""
