"""The public functions and classes, which `fastnorm` exports."""
