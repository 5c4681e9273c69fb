"""Text tables, their units and their rows, as the flow reader and the track reader share them."""
