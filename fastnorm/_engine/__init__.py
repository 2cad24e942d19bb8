"""The steps of every call: check, fit, write and warn."""
