"""Names, result types, errors and the worker's protocol. Standard library only."""
