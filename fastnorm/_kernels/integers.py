"""Bindings of the jobs that count and sum in integers."""

from .jobs.clamped import BITS_IN_A_LIMB as BITS_IN_A_LIMB
from .jobs.clamped import ClampedRunsJob as ClampedRunsJob
from .jobs.clamped import ClampedSumsJob as ClampedSumsJob
from .jobs.counts import CountJob as CountJob
from .jobs.counts import quantiles_of_counts as quantiles_of_counts
