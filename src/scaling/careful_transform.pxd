# The slow way to transform a vector, for the few in which the loops have met a huge result.
from libc.math cimport copysign, fabs

from ..common.block cimport line_in
from ..common.platform cimport real
from ..runtime.vector cimport LANES, load, load_floats, store, store_floats
from .formula cimport IN_FLOAT32, Mapping, note_events, transform_with_care
from .steps cimport (
    Careful, Parameters, Vectors, apply_in_float32, apply_steps, load_parameters, result,
)


cdef inline void transform_and_mend(
    const Careful* block, const real* x, result* z, Py_ssize_t i, Py_ssize_t j, Py_ssize_t count
) noexcept nogil:
    """x and z point to the vector. Its other values get the very bits that the loops give."""
    cdef const Mapping* m = block.mapping
    cdef result results[2 * LANES]
    cdef Py_ssize_t lane, feature
    cdef Parameters p
    cdef double score
    cdef int events, steps = m.steps
    load_parameters(&p, m, j if block.by_column else i, one_feature=not block.by_column)
    if steps & IN_FLOAT32:
        store_floats(<float*>results, apply_in_float32(&p, load_floats(<float*>x, count)), count)
    else:
        store(&results[0], apply_steps(steps, &p, &m.formula, load(x, count)), count)
    for lane in range(count):
        if not fabs(results[lane]) >= 0.995 * m.overflow:
            z[lane] = results[lane]
            continue
        feature = (j + lane) % block.features if block.by_column else i
        events = 0
        score = transform_with_care(m, feature, x[lane], &events)
        if fabs(score) < m.overflow <= fabs(<result>score):  # It would round up to a 16-bit limit.
            score = copysign(0.9999 * m.overflow, score)
        z[lane] = <result>score
        if events and (block.mask == NULL or not block.mask[i * block.width + j + lane]):
            note_events(block.events, events, feature, block.features)


cdef inline void transform_vectors_with_care(
    const Careful* block, Vectors at, int vectors, Py_ssize_t count
) noexcept nogil:
    """Transform some vectors of `count` values, and note their events."""
    cdef Py_ssize_t k, i, j
    cdef void* x
    cdef void* z
    for k in range(vectors):
        i, j = at.i + k * at.down, at.j + k * at.right
        x, z = line_in(block.x, i), line_in(block.z, i)
        if block.x.is_float32 and block.z.is_float32:
            transform_and_mend(block, <float*>x + j, <float*>z + j, i, j, count)
        elif block.x.is_float32:
            transform_and_mend(block, <float*>x + j, <double*>z + j, i, j, count)
        elif block.z.is_float32:
            transform_and_mend(block, <double*>x + j, <float*>z + j, i, j, count)
        else:
            transform_and_mend(block, <double*>x + j, <double*>z + j, i, j, count)
