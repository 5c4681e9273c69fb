"""Labelled datasets and their files."""
