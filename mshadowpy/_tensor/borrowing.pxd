cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject

from mshadowpy._graph.block cimport View


# A call's loans are a chain, newest first, which goes on with those of the calls that it is inside.
@cython.final
@cython.no_gc
cdef class Loan:
    cdef cnp.ndarray array
    cdef View view
    cdef Loan older
    cdef PyObject* next_locking  # borrowed
    cdef bint locks
    cdef bint owns_block  # it ends the block's borrowing when it ends


cdef Loan borrow(tuple arguments, Loan outer)  # returns the chain with the new loans in front
cdef int end_loans(Loan newest, Loan outer) except -1
cdef cnp.ndarray hand_over(View view)


cdef inline PyObject* loan_of(Loan newest, Loan outer, object lent) noexcept:
    """The loan, among a call's own, of this ndarray or tensor; or NULL."""
    cdef PyObject* loan = <PyObject*>newest
    while loan != <PyObject*>outer:
        if (<Loan>loan).array is lent or (<Loan>loan).view is lent:
            return loan
        loan = <PyObject*>(<Loan>loan).older
    return NULL
