"""The plain values that all layers share. Nothing here calls a kernel."""
