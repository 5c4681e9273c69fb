"""Fitting a swimmer's parameters to tracks, by the method of simulated moments."""
