"""A chemical that diffuses, decays and is advected, and that swimmers secrete and consume."""
