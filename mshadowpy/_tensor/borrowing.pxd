cimport numpy as cnp
from cpython.object cimport PyObject

from mshadowpy._graph.block cimport View


# An ndarray, and the tensor that stands for it. A call's loans are a chain, newest first, which goes on with those of
# the calls that it is inside.
cdef struct Loan:
    PyObject* array  # borrowed from the call's arguments
    PyObject* view
    Loan* older
    Loan* next_locking
    bint locks
    bint owns_block  # it ends the block's borrowing when it ends


# `room` has a loan for each argument. The new ones go in front of the chain `newest`, even if this fails.
cdef int borrow(PyObject** arguments, Py_ssize_t count, Loan* room, Loan** newest) except -1
cdef int end_loans(Loan* newest, Loan* outer) except -1
cdef cnp.ndarray hand_over(View view)


cdef inline Loan* loan_of(Loan* newest, Loan* outer, PyObject* lent) noexcept:
    """The loan, among a call's own, of this ndarray or tensor; or NULL."""
    while newest != outer:
        if newest.array == lent or newest.view == lent:
            return newest
        newest = newest.older
    return NULL
