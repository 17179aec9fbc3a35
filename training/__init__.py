"""Trains the default method's two networks. It is no part of the installed package."""
