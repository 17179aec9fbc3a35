"""The answer described as plain data, and then shown as text, JSON, plots and a page."""
