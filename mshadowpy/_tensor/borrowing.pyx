"""Borrows ndarrays for the length of a call, so that pending expressions can read them with no copy."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject

from mshadowpy._graph.block cimport PADDING_COPY, READ_ONLY, Block, View, reachable_readers
from mshadowpy._graph.form cimport DISCARDED
from mshadowpy._runtime.arrays cimport array_at
from mshadowpy._tensor.convert cimport export, shows_live_tensor, wrap
from mshadowpy._tensor.evaluate cimport store_readers, writable

cnp.import_array()

# The loans, on any thread, whose arrays were writable. Those are read-only meanwhile, to catch a write through
# another name.
cdef PyObject* locking = NULL


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Loan:
    """An ndarray, and the tensor that stands for it."""


cdef inline bint is_locked(cnp.ndarray array) noexcept:
    cdef PyObject* loan = locking
    while loan and (<Loan>loan).array is not array:
        loan = (<Loan>loan).next_locking
    return loan != NULL


cdef inline void lock(Loan loan) noexcept:
    global locking
    if cnp.PyArray_ISWRITEABLE(loan.array) or is_locked(loan.array):
        loan.next_locking = locking
        locking = <PyObject*>loan
        loan.locks = True
        cnp.PyArray_CLEARFLAGS(loan.array, cnp.NPY_ARRAY_WRITEABLE)
    loan.view.flags = 0 if loan.locks else READ_ONLY


cdef inline void unlock(Loan loan) noexcept:
    cdef PyObject** link = &locking
    if loan.locks:
        while link[0] != <PyObject*>loan:
            link = &(<Loan>link[0]).next_locking
        link[0] = loan.next_locking
        if not is_locked(loan.array):
            cnp.PyArray_ENABLEFLAGS(loan.array, cnp.NPY_ARRAY_WRITEABLE)


cdef inline bint overlap(Block a, Block b) noexcept:
    return a.data < b.data + b.size_bytes and b.data < a.data + a.size_bytes


cdef inline bint contains(Block outer, Block inner) noexcept:
    return outer.data <= inner.data and inner.data + inner.size_bytes <= outer.data + outer.size_bytes


cdef void move_to(Loan loan, Block block) noexcept:
    cdef View view = loan.view
    view.rebind(block, view.layout, view.block.data + view.offset_bytes - block.data)
    loan.owns_block = False


cdef inline bint meets_any(Loan loan) noexcept:
    cdef PyObject* other = <PyObject*>loan.older
    while other != <PyObject*>None and not overlap(loan.view.block, (<Loan>other).view.block):
        other = <PyObject*>(<Loan>other).older
    return other != <PyObject*>None


cdef void join(Loan loan, Loan outer) noexcept:
    """Widen the loan's block to take in every other that it overlaps, so that a write through one is seen by all."""
    cdef Block block = loan.view.block, other
    cdef Loan each = loan.older
    cdef char* end
    while each is not outer:
        other = each.view.block
        if each.owns_block and overlap(block, other):
            end = max(block.data + block.size_bytes, other.data + other.size_bytes)
            if other.data < block.data:
                loan.view.offset_bytes += block.data - other.data
                block.data = other.data
            block.size_bytes = end - block.data
        each = each.older
    each = loan.older
    while each is not outer:
        if each.view.block.owner and not each.view.block.writers and contains(block, each.view.block):
            move_to(each, block)
        each = each.older


cdef bint share_block(Loan loan, Loan outer) noexcept:
    """Put a loan on one block with those that it overlaps. That cannot be done if an outer call has part of it."""
    cdef Loan other = outer
    while other is not None:
        if overlap(loan.view.block, other.view.block):
            if not contains(other.view.block, loan.view.block):
                return False
            move_to(loan, other.view.block)
            return True
        other = other.older
    join(loan, outer)
    return True


cdef Loan borrow(tuple arguments, Loan outer):
    """Make a loan for each distinct plain ndarray that can be borrowed. The others are to stay as they are."""
    cdef Loan loan, newest = outer
    for argument in arguments:
        if not cnp.PyArray_CheckExact(argument) or loan_of(newest, outer, argument) or shows_live_tensor(argument):
            continue
        loan = Loan.__new__(Loan)
        loan.array = <cnp.ndarray>argument
        loan.view = wrap(loan.array, False)
        loan.older = newest
        loan.owns_block = True
        if loan.view is not None and loan.view.layout.size and (not meets_any(loan) or share_block(loan, outer)):
            newest = loan
    loan = newest
    while loan is not outer:
        lock(loan)
        loan = loan.older
    return newest


cdef int end_loans(Loan newest, Loan outer) except -1:
    """Evaluate what is still pending on the borrowed memory, which is foreign from then on."""
    cdef Loan loan = newest
    cdef Block reader
    try:
        while loan is not outer:
            if loan.owns_block and loan.view.block.readers:
                store_readers(loan.view.block)
            loan = loan.older
    finally:
        loan = newest
        while loan is not outer:
            unlock(loan)
            loan.view.block.writers += loan.owns_block
            loan = loan.older
        loan = newest
        while loan is not outer:
            if loan.owns_block and loan.view.block.readers:  # only if evaluating them has failed
                for reader in reachable_readers(loan.view.block) or ():
                    reader.drop_node(DISCARDED)
            loan = loan.older
    return 0


cdef cnp.ndarray hand_over(View view):
    """Return an ordinary ndarray for a result."""
    cdef bint to_write = not view.flags & (READ_ONLY | PADDING_COPY)
    if view.block.owner == NULL:
        return export(view, to_write)
    # With the owner as its base, results that are passed in again and again form no chain.
    cdef char* data = writable(view)
    view.block.writers += 1
    return array_at(data, view.layout, to_write, <object>view.block.owner)
