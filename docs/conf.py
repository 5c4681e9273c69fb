"""Sphinx settings. Build the site with `sphinx-build -W docs build/manual`."""

import importlib.metadata
import itertools

from sphinx.application import Sphinx

import abm_swim
from abm_swim.engine.attribute import REQUIRED, Attribute

project = "abm_swim"
release = importlib.metadata.version("abm-swim")
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
highlight_language = "text"  # for indented equations
myst_heading_anchors = 3  # the anchors that the plain files have

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 300  # seconds for a cell

default_role = "literal"  # docstrings put code between single backticks
add_module_names = False
autodoc_default_options = {
    "members": True,
    # What one layer needs of another, and users do not.
    "exclude-members": "add_ticks, bounded, check_interval, deregister_agent, has_python_stage, "
    "invalidate_features, register_agent, step_plain_agents, streamed, "
    "subdivide_steps, terms, values_for, wrap_all",
}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_attr_annotations = False
toc_object_entries_show_parents = "hide"


def _get_own_members(cls: type) -> dict[str, object]:
    """Return the members of `cls`, and of its bases up to the first that has its own entry."""
    bases = itertools.takewhile(lambda base: base.__name__ not in abm_swim.__all__, cls.__mro__[1:])
    return {name: value for base in (cls, *bases) for name, value in vars(base).items()}


def _append_defaults(
    app: Sphinx, kind: str, name: str, documented: object, options: object, lines: list[str]
) -> None:
    """Add the public base class and the defaults of the declared attributes to a class's entry."""
    if not isinstance(documented, type):
        return
    if (base := documented.__bases__[0].__name__) in abm_swim.__all__:
        lines += ["", f"Subclass of :class:`abm_swim.{base}`."]
    defaults = [
        f"``{key}``" if value.default is REQUIRED else f"``{key}={value.default!r}`` {value.unit}"
        for key, value in _get_own_members(documented).items()
        if isinstance(value, Attribute) and value.kind in ("float", "int", "bool", "vec")
        if not key.startswith("_")
    ]
    if defaults:
        lines += ["", f"Values: {', '.join(default.strip() for default in defaults)}."]


def _skip_member(
    app: Sphinx, kind: str, name: str, member: object, skip: bool, options: object
) -> bool | None:
    """Skip members inherited from libraries, and attributes, which the class's entry describes."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return True if isinstance(member, Attribute) or not module.startswith("abm_swim") else None


def setup(app: Sphinx) -> None:
    """Register the two adjustments above."""
    app.connect("autodoc-process-docstring", _append_defaults)
    app.connect("autodoc-skip-member", _skip_member)
