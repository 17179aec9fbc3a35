"""Formats in, labels out. Every input becomes a stream of chunks, whose cells stay as they were given."""
