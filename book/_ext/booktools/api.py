"""The ``api`` directive documents every name in a module's ``__all__``.

A constant has no docstring, so the directive's body describes each in a line: ``NAME: sentence``.
"""

import importlib
import inspect

from docutils import nodes
from docutils.statemachine import StringList
from sphinx.util.docutils import SphinxDirective
from sphinx.util.nodes import nested_parse_with_titles

# A design's other methods serve the estimators, and may change.
DESIGN_METHODS = "solve", "project", "dot", "residuals", "held_out_residuals", "fits_exactly"


def entry(name, value, description):
    heading = [name, "-" * len(name), ""]
    if inspect.isclass(value):
        return [*heading, f".. autoclass:: {name}", "   :members:", "   :inherited-members:", ""]
    if callable(value):
        return [*heading, f".. autofunction:: {name}", ""]
    label, shown = ("Keys", list(value)) if isinstance(value, dict) else ("Value", value)
    body = [f"   {description}", "", f"   {label}: ``{shown!r}``", ""]
    return [*heading, f".. py:data:: {name}", "", *body]


class Api(SphinxDirective):
    required_arguments = 1
    has_content = True

    def run(self):
        module = importlib.import_module(self.arguments[0])
        values = {name: getattr(module, name) for name in module.__all__ if name[0] != "_"}
        values = {name: value for name, value in values.items() if not inspect.ismodule(value)}
        descriptions = dict(line.split(": ", 1) for line in self.content)
        for name, value in values.items():
            if callable(value):
                descriptions[name] = (inspect.getdoc(value) or "").partition("\n")[0]
        names = sorted(values, key=lambda name: not callable(values[name]))  # Constants last.
        lines = [
            f".. py:module:: {module.__name__}",
            "",
            f"Import these names from ``{module.__name__}``. The examples run as tests.",
            "",
        ]
        for name in names:
            lines += [f":py:obj:`{name}`", f"   {descriptions[name]}", ""]
        for name in names:
            lines += entry(name, values[name], descriptions[name])
        parent = nodes.section(document=self.state.document)
        nested_parse_with_titles(self.state, StringList(lines, module.__name__), parent)
        for child in parent.children:
            child["names"] = []  # MyST would make each heading a label for the whole book.
        for kind in parent.findall(nodes.classifier):
            kind["support_smartquotes"] = False  # The quotes of default="linear" are Python's.
        return parent.children


def skip_borrowed(app, what, name, member, skip, options):
    """Leave scikit-learn's methods to scikit-learn's manual, and fields to the class docstring."""
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    module = getattr(function, "__module__", None) or ""
    internal = module.startswith("mnilib.linalg") and name not in DESIGN_METHODS
    return skip or internal or not module.startswith("mnilib")


def setup(app):
    app.add_directive("api", Api)
    app.connect("autodoc-skip-member", skip_borrowed)
    return {"parallel_read_safe": True}
