"""The compiled code. Its source is in src/, and only `fastnorm._core` imports it."""
