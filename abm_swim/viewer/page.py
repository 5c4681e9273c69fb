"""The Solara page, with a separate viewer for each tab."""

import reacton.core
import solara

import abm_swim.viewer
from abm_swim.viewer import server


def _create_viewer() -> abm_swim.viewer.Viewer:
    source, values, is_local = server.viewer_arguments
    return abm_swim.viewer.Viewer(source, values, local=is_local, whole_page=True)


@solara.component
def Page() -> reacton.core.Element:
    """Return the page, whose viewer is closed with the tab."""
    viewer = solara.use_memo(_create_viewer, [])
    solara.use_effect(lambda: viewer.close, [])
    return solara.Div(children=[solara.Title("abm_swim"), viewer])


@solara.component
def Layout(children: list[reacton.core.Element]) -> reacton.core.Element:
    """Return a layout without Solara's toolbars and drawers."""
    return solara.Div(children=children)
