"""A contract type for import-linter, whose own types cannot tell the standard library from other packages."""

import sys

from importlinter import Contract, ContractCheck, fields, output


class OnlyImports(Contract):
    """`package` imports nothing but itself, the standard library and the packages in `allowed`."""

    package = fields.StringField()
    allowed = fields.ListField(subfield=fields.StringField(), required=False, default=[])

    def check(self, graph, verbose, **_):
        allowed = tuple(f"{name}." for name in (self.package, *self.allowed, *sys.stdlib_module_names))
        wrong = [
            f"{module} -> {imported}"
            for module in sorted({self.package} | graph.find_descendants(self.package))
            for imported in sorted(graph.find_modules_directly_imported_by(module))
            # The root package is lazy, and is imported with any of its parts.
            if imported != "gliomakit" and not f"{imported}.".startswith(allowed)
        ]
        return ContractCheck(kept=not wrong, metadata={"wrong": wrong})

    def render_broken_contract(self, check):
        for line in check.metadata["wrong"]:
            output.print_error(line, bold=False)
