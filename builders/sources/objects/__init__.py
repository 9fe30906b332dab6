"""From a file's nodes to objects: their grouping, labels and fronts, and the user's own say in these."""
