"""Reading TrackMate's two XML formats: the saved session, and the export of tracks alone."""

from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from abm_swim.errors import InputError
from abm_swim.trackfiles.table import RawTracks

_SPOT_ATTRIBUTES = {
    "id": "ID",
    "frame": "FRAME",
    "t": "POSITION_T",
    **{axis: f"POSITION_{axis.upper()}" for axis in "xyz"},
}
# The attributes to keep of each element that occurs many times.
_ATTRIBUTES = {
    "Spot": tuple(_SPOT_ATTRIBUTES.values()),
    "Edge": ("SPOT_SOURCE_ID", "SPOT_TARGET_ID"),
    "TrackID": ("TRACK_ID",),
    "detection": ("t", "x", "y", "z"),
}


def _parse_elements(path: Path) -> tuple[dict[str, dict[str, str]], dict[str, np.ndarray]]:
    """Return the attributes of the last element of each tag, and a row for each repeated one.

    A row starts with the id of the enclosing track.
    """
    last_attributes, rows, track_id = {}, defaultdict(list), -1
    with path.open("rb") as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            if event == "end":
                element.clear()
            elif names := _ATTRIBUTES.get(element.tag):
                rows[element.tag].append([track_id, *(float(element.attrib[n]) for n in names)])
            else:
                last_attributes[element.tag] = dict(element.attrib)
                if element.tag in ("Track", "particle"):
                    track_id = int(element.get("TRACK_ID", track_id + 1))
    arrays = {
        tag: np.reshape(rows[tag], (-1, 1 + len(names))) for tag, names in _ATTRIBUTES.items()
    }
    return last_attributes, arrays


def _split_lineages(spots: pd.DataFrame, edges: np.ndarray) -> pd.DataFrame:
    """Add the columns track, segment and parent. A segment ends at a division or a merge.

    Returns:
        The spots. Those that no edge links have no track.

    Raises:
        InputError: An edge names a spot that does not exist.
    """
    links = spots.index.get_indexer(edges[:, 1:].ravel()).reshape(-1, 2)
    if (links < 0).any():
        spot_id = edges[:, 1:][links < 0][0]
        raise InputError(f"an edge links spot {spot_id:.0f}, which is absent. Save the file again.")
    frames, count = spots["frame"].to_numpy(), len(spots)
    # Edges that were drawn by hand may point backwards in time.
    sources, targets = np.take_along_axis(links, frames[links].argsort(axis=1), axis=1).T
    continues = (np.bincount(sources)[sources] == 1) & (np.bincount(targets)[targets] == 1)
    graph = sparse.coo_array((continues, (sources, targets)), shape=(count, count))
    graph.eliminate_zeros()
    segments = connected_components(graph, directed=False)[1]
    lineages, parents = np.full((2, count), np.nan)
    lineages[sources] = lineages[targets] = edges[:, 0]
    parents[segments[targets[~continues]]] = segments[sources[~continues]]
    return spots.assign(track=lineages, segment=segments, parent=parents[segments])


def read_trackmate_xml(path: Path) -> RawTracks:
    """Read the tracks that passed TrackMate's filters.

    Returns:
        The points.

    Raises:
        InputError: The file is damaged, or is not from TrackMate.
    """
    try:
        attributes, arrays = _parse_elements(path)
        interval = float(attributes.get("Tracks", {}).get("frameInterval", 1))
    except (ElementTree.ParseError, KeyError, ValueError, LookupError) as error:
        raise InputError(
            f"the XML is truncated or damaged ({error!r}). Save it from TrackMate again."
        ) from None
    if "Model" in attributes:
        length, time = (attributes["Model"].get(key, "") for key in ("spatialunits", "timeunits"))
        spots = pd.DataFrame(arrays["Spot"][:, 1:], columns=list(_SPOT_ATTRIBUTES)).set_index("id")
        if not spots.index.is_unique:
            raise InputError("two spots have the same ID. Save the file from TrackMate again.")
        edges = arrays["Edge"]
        if "FilteredTracks" in attributes:
            edges = edges[np.isin(edges[:, 0], arrays["TrackID"][:, 1])]
        table, row_noun = _split_lineages(spots, edges), "spot"
    elif "particle" in attributes and "Tracks" in attributes:
        length, time = (attributes["Tracks"].get(key, "") for key in ("spaceUnits", "timeUnits"))
        table = pd.DataFrame(arrays["detection"], columns=["track", "frame", "x", "y", "z"])
        table, row_noun = table.assign(t=table["frame"] * interval), "detection"
    else:
        raise InputError("the XML holds no TrackMate tracks. Export the tracks as a CSV table.")
    return RawTracks(table, dict.fromkeys("xyz", length) | {"t": time}, "TrackMate XML", row_noun)
