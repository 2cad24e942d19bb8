"""Bindings of the job for moving windows."""

import numpy as np

from .._core.pieces import Labels, Series
from .jobs.quantiles import order_by_group
from .jobs.windows import MovingWindow as MovingWindow
from .jobs.windows import WindowJob as WindowJob


def series_of(labels: Labels) -> Series:
    if labels.starts is not None and len(labels.codes) == len(labels.groups):  # one run each
        firsts, lengths, order = labels.starts[:-1], np.diff(labels.starts), None
    else:
        lengths = labels.sizes()
        firsts = np.cumsum(lengths) - lengths
        order = order_by_group(np.ascontiguousarray(labels.without_runs().codes), firsts)
    longest_first = np.argsort(-lengths, kind="stable")
    return Series(firsts[longest_first], lengths[longest_first], order)
