"""The model's file, as docs/scoring.md describes it."""
