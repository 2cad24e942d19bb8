from .job import Job

THRESHOLDS: dict[str, int]

def route_of(planned: Job) -> dict[str, bool]: ...
