from ..._core.types import Array
from .job import Job

class SeriesJob(Job):
    @property
    def target(self) -> Array: ...

def examples_by_group(codes: Array, firsts: Array) -> Array: ...
