"""The public functions and classes. `fastnorm` exports them."""
