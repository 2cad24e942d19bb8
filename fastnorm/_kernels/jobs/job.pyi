from ..._core.types import Flags, Table

LOOP_TABLE: object

def jobs_run() -> int: ...

class FitResults:
    @property
    def events(self) -> Flags | None: ...
    def tables(self) -> tuple[Table, Flags, Flags | None]: ...

class Job:
    finished: bool
    results: FitResults
    threads: int
    def run(self) -> None: ...
