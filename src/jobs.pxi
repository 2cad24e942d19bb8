# Whole passes over an array. A job allocates all it needs first; it then works without the
# GIL and cannot fail or be interrupted, so an array is never left half written.
cdef enum:
    VALUES_PER_THREAD = 262144  # fewer are done before another thread wakes
    MOST_TASKS = 128
    SHARES_EACH = 8  # of a batch of jobs, so that a delayed thread holds up little

cdef struct Scratch:
    Meter meter
    Mapper mapper
    # These come last: a job that needs no buffers leaves them out of its allocation.
    double values[BUFFER]
    double spare[BUFFER]

cdef enum Phase:
    WHOLE_TILES
    MEASURE_STRIPES
    MERGE_STRIPES
    MAP_STRIPES


cdef inline Scratch* aligned_scratch(double* room) noexcept nogil:
    return <Scratch*>(<char*>room + (CACHE_LINE - <uintptr_t>room % CACHE_LINE))


cdef double[:, ::1] new_scratch(int workers, bint buffered):
    cdef Py_ssize_t worker, words = (sizeof(Scratch) + 2 * CACHE_LINE) // sizeof(double)
    cdef double[:, ::1] scratch = new_table(workers, words - (0 if buffered else 2 * BUFFER))
    for worker in range(workers):
        aligned_scratch(&scratch[worker, 0]).meter.met_gaps = False
    return scratch


cdef inline Py_ssize_t spaced_out(Py_ssize_t task, Py_ssize_t tasks, int threads) noexcept nogil:
    """Tasks taken in turn lie far apart, or two threads would fault in the same fresh page."""
    return share_start(tasks, threads, task % threads) + task // threads


cdef void run_task(void* job, Py_ssize_t task, int worker) noexcept nogil:
    (<Job>job).do_task(task, worker)


cdef class Job:
    cdef readonly bint finished
    cdef readonly Ledger ledger
    cdef Operand data, mask, weights, out
    cdef Grid features
    cdef Walk reading, writing
    cdef Formula formula
    cdef double[:, ::1] scratch
    cdef bint buffered
    cdef int threads, helpers, first_worker
    cdef Phase phase
    cdef Py_ssize_t tasks

    cdef int plan(
        self, cnp.ndarray x, cnp.ndarray mask, cnp.ndarray weights, cnp.ndarray out,
        uint64_t axes, int threads, Py_ssize_t widest=TILE,
    ) except -1:
        """`axes` has a bit for each example axis. All arrays have x's shape, and x has values."""
        self.data, self.mask = operand(x, DATA), operand(mask, MASK)
        self.weights, self.out = operand(weights, WEIGHTS), operand(out, OUT)
        build_grid(&self.features, axes, False, (self.data, self.mask, self.out))
        build_grid(&self.reading.examples, axes, True, (self.data, self.mask, self.weights))
        cdef bint fits = not isinstance(self, Transform)
        widest = min(widest, tile_width(&self.features, &self.reading.examples, fits))
        set_span(&self.features, widest)
        plan_walk(
            &self.reading, &self.features, self.data, None, mask is not None or weights is not None
        )
        self.buffered = not self.reading.direct_in
        if out is not None:
            build_grid(&self.writing.examples, axes, True, (self.data, self.mask, self.out))
            plan_walk(&self.writing, &self.features, self.data, self.out, mask is not None)
            self.buffered |= not (self.writing.direct_in and self.writing.direct_out)
        self.threads = max(1, min(threads, MOST_THREADS, cnp.PyArray_SIZE(x) // VALUES_PER_THREAD))
        return 0

    cdef inline Scratch* scratch_of(self, int worker) noexcept nogil:
        return aligned_scratch(&self.scratch[self.first_worker + worker, 0])

    def run(self):
        self.scratch = new_scratch(self.threads, self.buffered)
        self.helpers = claim_helpers(self.threads - 1)
        with nogil:
            self.run_phases()
            release_helpers(self.helpers)
        self.finished = True

    cdef void run_phases(self) noexcept nogil:
        self.run_phase(WHOLE_TILES, min(self.features.pieces, <Py_ssize_t>MOST_TASKS))

    cdef void run_phase(self, Phase phase, Py_ssize_t tasks) noexcept nogil:
        self.phase, self.tasks = phase, tasks
        run_tasks(run_task, <void*>self, tasks, self.helpers)

    cdef void do_task(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t index, stripe, tiles = self.features.pieces
        cdef Piece tile
        task = spaced_out(task, self.tasks, self.threads)
        if self.phase == MAP_STRIPES:
            task = self.tasks - 1 - task  # begin with what a fit has just left in cache
        if self.phase == WHOLE_TILES:
            for index in range(
                share_start(tiles, self.tasks, task), share_start(tiles, self.tasks, task + 1)
            ):
                tile = piece_of(&self.features, index)
                self.do_tile(&tile, 0, worker)
        else:
            stripe, tile = task // tiles, piece_of(&self.features, task % tiles)
            self.do_tile(&tile, stripe, worker)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        pass

    cdef void load_parameters(
        self, Mapper* mapper, const Piece* tile, const double[:, ::1] parameters
    ) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(tile.size):
            mapper.center[j] = parameters[<int>CENTER, feature_at(tile, j)]
            mapper.remainder[j] = parameters[<int>REMAINDER, feature_at(tile, j)]
            mapper.scale[j] = parameters[<int>SCALE, feature_at(tile, j)]

    cdef void map_stripe(
        self, Scratch* s, const Piece* tile, Py_ssize_t stripe, bint known_safe, bint rounding
    ) noexcept nogil:
        cdef const Walk* walk = &self.writing
        cdef Py_ssize_t index, j, blocks = walk.examples.pieces
        cdef Py_ssize_t stripes = 1 if self.phase == WHOLE_TILES else walk.stripes
        cdef Block block
        cdef int event
        prepare_mapper(
            &s.mapper, &self.formula, tile.size, walk.fold,
            4 if walk.single else 8, self.out.itemsize, known_safe,
        )
        s.mapper.next_tile = 0
        if self.phase == WHOLE_TILES and walk.direct_in:
            s.mapper.next_tile = tile.size * tile.stride[<int>DATA] if known_safe else 0
        for index in range(
            share_start(blocks, stripes, stripe), share_start(blocks, stripes, stripe + 1)
        ):
            block = block_of(walk, tile, index)
            if rounding:
                watch_rounding(&s.mapper, self.data, self.mask, &block)
            map_block(
                &s.mapper,
                load(self.data, self.mask, &block, walk.direct_in, walk.single, s.values),
                panel_of(self.out, &block, walk.direct_out, s.spare),
                &block, walk.fold,
            )
            if self.mask is not None:
                gather[double](self.data, &block, s.values)
                replace_masked(self.mask, &block, s.spare, s.values)
            if not walk.direct_out:
                scatter(self.out, &block, s.spare)
        if s.mapper.eventful:
            for j in range(tile.size):
                for event in range(<int>EVENTS):
                    if s.mapper.events[j] >> event & 1:
                        self.ledger.note(<Event>event, feature_at(tile, j))


cdef struct Batch:
    void** jobs
    Py_ssize_t count
    Py_ssize_t shares
    int threads


cdef void run_share(void* context, Py_ssize_t share, int worker) noexcept nogil:
    cdef Batch* batch = <Batch*>context
    share = spaced_out(share, batch.shares, batch.threads)
    cdef Py_ssize_t i, first = share_start(batch.count, batch.shares, share)
    for i in range(first, share_start(batch.count, batch.shares, share + 1)):
        (<Job>batch.jobs[i]).first_worker = worker
        (<Job>batch.jobs[i]).run_phases()


def run_side_by_side(list jobs, int threads):
    """Share out whole jobs. Neighbours stay on one thread, as their results share pages."""
    cdef cnp.ndarray addresses = new_table(1, len(jobs))
    threads = min(threads, len(jobs), MOST_THREADS)
    cdef Batch batch = Batch(
        <void**>cnp.PyArray_DATA(addresses), len(jobs), min(len(jobs), SHARES_EACH * threads),
        threads,
    )
    cdef double[:, ::1] scratch = new_scratch(threads, True)
    cdef Job job
    for i, job in enumerate(jobs):
        job.scratch = scratch
        batch.jobs[i] = <void*>job
    cdef int helpers = claim_helpers(threads - 1)
    with nogil:
        run_tasks(run_share, &batch, batch.shares, helpers)
        release_helpers(helpers)


@cython.final
cdef class Transform(Job):
    cdef const double[:, ::1] parameters

    def __init__(self, x, mask, axes, out, parameters, formula, threads):
        self.plan(x, mask, None, out, axes, threads)
        self.parameters = parameters
        self.formula = formula_from(tuple(formula))
        self.ledger = new_ledger(self.features.size, False)

    cdef void run_phases(self) noexcept nogil:
        if self.writing.stripes == 1:
            Job.run_phases(self)
        else:
            self.run_phase(MAP_STRIPES, self.features.pieces * self.writing.stripes)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef bint rounding = (
            self.data.is_wide_integer() and not (self.formula.inverse or self.formula.literal)
        )
        self.load_parameters(&s.mapper, tile, self.parameters)
        self.map_stripe(s, tile, stripe, False, rounding)
