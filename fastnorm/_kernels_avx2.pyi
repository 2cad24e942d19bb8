from ._kernels_baseline import *  # noqa: F403
