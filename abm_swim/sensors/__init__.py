"""From what a swimmer feels to the number of a state."""
