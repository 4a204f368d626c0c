"""MRML nodes to images and results and back, the worker's client, and the substance of the logic classes. No Qt."""
