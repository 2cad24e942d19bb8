"""The compiled modules, whose source is in src/, and the choice of their loops and threads."""

try:
    from . import dispatch as dispatch
except ImportError as error:
    if not (error.name or "").startswith("fastnorm._kernels"):
        raise
    raise ImportError(
        "fastnorm's compiled kernels are not built. In a clone, run `pip install -e .`; if "
        "fastnorm is installed elsewhere, start Python outside the clone, whose fastnorm/ folder "
        "hides the installed one."
    ) from error
