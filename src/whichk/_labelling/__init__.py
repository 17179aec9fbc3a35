"""From a decision on a sample to a label for every row: outliers, missed clusters, and one numbering."""
