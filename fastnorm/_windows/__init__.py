"""Moving windows: their options, the order of time, and the transform that uses them."""
