"""Stages of a study: training, recording, selection, search and value iteration."""
