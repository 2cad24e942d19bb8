"""Exact quantiles, and the moments of values that are winsorized at them."""
