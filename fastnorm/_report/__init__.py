"""Reports on data."""

from .summary import Report, report

__all__ = ["Report", "report"]
