# The job that copies out each feature in turn and takes its quantiles.
cdef enum:
    ROBUST_FEATURES = 4  # copied out together, as they share cache lines


@cython.final
cdef class FitRobust(Job):
    cdef Recipe recipe
    cdef double[:, ::1] copies  # a row for each feature of each thread's tile

    def __init__(self, x, mask, axes, recipe, features, threads):
        # Few features would make a whole tile a copy of much of the array.
        self.plan(x, mask, None, None, axes, threads, max(1, min(ROBUST_FEATURES, features // 16)))
        self.threads = min(self.threads, self.features.pieces)
        self.recipe = recipe_from(tuple(recipe))
        self.ledger = new_ledger(self.features.size, True)
        self.copies = new_table(self.threads * self.features.span, self.reading.examples.size)

    cdef void do_tile(self, const Piece* tile, Py_ssize_t stripe, int worker) noexcept nogil:
        cdef Scratch* s = self.scratch_of(worker)
        cdef Py_ssize_t index, j, at, step, row = worker * self.features.span
        cdef Py_ssize_t counts[ROBUST_FEATURES]
        cdef double infinities[ROBUST_FEATURES]
        cdef double low[ROBUST_FEATURES]
        cdef double high[ROBUST_FEATURES]
        cdef const Walk* walk = &self.reading
        cdef double* kept
        cdef Block block
        cdef Panel x
        for j in range(tile.size):
            counts[j], infinities[j], low[j], high[j] = 0, 0, INFINITY, -INFINITY
        for index in range(walk.examples.pieces):
            block = block_of(walk, tile, index)
            x = load(self.data, self.mask, &block, walk.direct_in, walk.single, s.values)
            for j in range(tile.size):
                at = j if block.across else j * x.stride
                step = x.stride if block.across else 1
                kept = &self.copies[row + j, counts[j]]
                if x.single:
                    counts[j] += keep_usable(
                        <float*>x.values + at, block.examples, step, kept, &infinities[j]
                    )
                else:
                    counts[j] += keep_usable(
                        <double*>x.values + at, block.examples, step, kept, &infinities[j]
                    )
                if self.data.is_wide_integer():
                    widen_rounding_range(self.data, self.mask, &block, j, &low[j], &high[j])
        for j in range(tile.size):
            self.ledger.record(feature_at(tile, j), fit_robust(
                &self.recipe, &self.copies[row + j, 0], counts[j], infinities[j], high[j] - low[j]
            ))
