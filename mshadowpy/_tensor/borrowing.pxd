cimport cython
cimport numpy as cnp

from mshadowpy._graph.block cimport View


@cython.final
@cython.no_gc
cdef class Loan:
    cdef cnp.ndarray array
    cdef View view
    cdef bint locks
    cdef bint owns_block  # it ends the block's borrowing when it ends


cdef list borrow(tuple arguments, list outer_loans)
cdef int end_loans(list loans) except -1
cdef cnp.ndarray hand_over(View view)
