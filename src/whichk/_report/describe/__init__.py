"""Turns a decision and its table into plain evidence for the presenters."""
