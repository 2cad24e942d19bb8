"""The compiled modules of src/runtime/."""
