"""The bundled scenarios. Each uses only the public API, as a user's file would."""
