"""The default method: propose many partitions, measure each, and rank them with a trained network."""

from whichk._methods.auto.decision import SAMPLE_ROWS, decide

__all__ = ["SAMPLE_ROWS", "decide"]
