"""Finds the table in a file or a frame, and hands on its cells as they were typed."""
