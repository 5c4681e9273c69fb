"""The domain, its boundary rules, its solids and the contact routine."""
