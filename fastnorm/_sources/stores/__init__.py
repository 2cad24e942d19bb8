"""Stores: arrays that are read and written one region at a time. Each library has its own file."""
