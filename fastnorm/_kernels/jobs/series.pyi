from ..._core.types import Array
from .job import Job

class SeriesJob(Job):
    @property
    def target(self) -> Array: ...
