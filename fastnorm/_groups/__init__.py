"""Everything about `by=`: the kinds of label, their numbering, and statistics for each group."""
