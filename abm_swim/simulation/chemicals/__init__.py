"""The exchange of chemicals between swimmers and their `ChemicalField`s."""
