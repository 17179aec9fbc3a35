"""From an input to numbers: reading, column roles and the frozen recipe."""
