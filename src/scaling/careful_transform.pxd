# The slow way to transform a vector, for the few in which the loops have met a huge result.
from libc.math cimport copysign, fabs

from ..arrays.block cimport line_in
from ..runtime.platform cimport real
from ..runtime.vector cimport LANES, load, load_floats, store, store_floats
from .formula cimport IN_FLOAT32, TileTransform, note_events, transform_with_care
from .steps cimport (
    Parameters, Vectors, Work, apply_in_float32, apply_steps, load_parameters, result,
)


cdef inline void transform_and_mend(
    const Work* work, const real* x, result* z, Py_ssize_t i, Py_ssize_t j, Py_ssize_t count
) noexcept nogil:
    """x and z point to the vector. Its other values get the very bits that the loops give."""
    cdef const TileTransform* m = work.transform
    cdef result results[2 * LANES]
    cdef Py_ssize_t lane, feature
    cdef Parameters p
    cdef double score
    cdef int events, steps = m.steps
    load_parameters(&p, m, j if work.by_column else i, one_feature=not work.by_column)
    if steps & IN_FLOAT32:
        store_floats(<float*>results, apply_in_float32(&p, load_floats(<float*>x, count)), count)
    else:
        store(&results[0], apply_steps(steps, &p, &m.formula, load(x, count)), count)
    for lane in range(count):
        # Float32 arithmetic may round a result that overflows to just under the limit.
        if not fabs(results[lane]) >= 0.995 * m.overflow:
            z[lane] = results[lane]
            continue
        feature = (j + lane) % work.features if work.by_column else i
        events = 0
        score = transform_with_care(m, feature, x[lane], &events)
        if fabs(score) < m.overflow <= fabs(<result>score):  # It would round up to a 16-bit limit.
            score = copysign(0.9999 * m.overflow, score)
        z[lane] = <result>score
        if events and (work.mask == NULL or not work.mask[i * work.width + j + lane]):
            note_events(work.events, events, feature, work.features)


cdef inline void transform_vectors_with_care(
    const Work* work, Vectors at, int vectors, Py_ssize_t count
) noexcept nogil:
    """Transform some vectors of `count` values, and note their events."""
    cdef Py_ssize_t k, i, j
    cdef void* x
    cdef void* z
    for k in range(vectors):
        i, j = at.i + k * at.down, at.j + k * at.right
        x, z = line_in(work.x, i), line_in(work.z, i)
        if work.x.is_float32 and work.z.is_float32:
            transform_and_mend(work, <float*>x + j, <float*>z + j, i, j, count)
        elif work.x.is_float32:
            transform_and_mend(work, <float*>x + j, <double*>z + j, i, j, count)
        elif work.z.is_float32:
            transform_and_mend(work, <double*>x + j, <float*>z + j, i, j, count)
        else:
            transform_and_mend(work, <double*>x + j, <double*>z + j, i, j, count)
