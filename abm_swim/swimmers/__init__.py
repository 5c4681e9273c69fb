"""Published swimmer models, one per file."""
