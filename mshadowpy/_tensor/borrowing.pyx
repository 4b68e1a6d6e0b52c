"""Borrows ndarrays for the length of a call, so that pending expressions can read them with no copy."""

cimport cython
cimport numpy as cnp

from mshadowpy._graph.block cimport (
    DISCARDED, PADDING_COPY, READ_ONLY, Block, View, reachable_readers
)
from mshadowpy._runtime.arrays cimport array_at
from mshadowpy._tensor.convert cimport export, shows_live_tensor, wrap
from mshadowpy._tensor.evaluate cimport store_readers, writable

cnp.import_array()

# The loans, on any thread, whose arrays were writable. Those are read-only meanwhile, to catch a write through
# another name.
cdef list locking = []


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Loan:
    """An ndarray, and the tensor that stands for it."""


cdef inline bint is_locked(cnp.ndarray array) noexcept:
    cdef Py_ssize_t position
    for position in range(len(locking)):
        if (<Loan>locking[position]).array is array:
            return True
    return False


cdef inline int lock(Loan loan) except -1:
    if cnp.PyArray_ISWRITEABLE(loan.array) or is_locked(loan.array):
        locking.append(loan)
        loan.locks = True
        cnp.PyArray_CLEARFLAGS(loan.array, cnp.NPY_ARRAY_WRITEABLE)
    loan.view.flags = 0 if loan.locks else READ_ONLY
    return 0


cdef inline int unlock(Loan loan) except -1:
    if loan.locks:
        if locking[len(locking) - 1] is loan:
            locking.pop()
        else:
            locking.remove(loan)
        if not is_locked(loan.array):
            cnp.PyArray_ENABLEFLAGS(loan.array, cnp.NPY_ARRAY_WRITEABLE)
    return 0


cdef inline bint overlap(Block a, Block b) noexcept:
    return a.data < b.data + b.size_bytes and b.data < a.data + a.size_bytes


cdef inline bint contains(Block outer, Block inner) noexcept:
    return outer.data <= inner.data and inner.data + inner.size_bytes <= outer.data + outer.size_bytes


cdef void move_to(Loan loan, Block block) noexcept:
    cdef View view = loan.view
    view.rebind(block, view.layout, view.block.data + view.offset_bytes - block.data)
    loan.owns_block = False


cdef void join(list loans, Loan loan) noexcept:
    """Widen the loan's block to take in every other that it overlaps, so that a write through one is seen by all."""
    cdef Block block = loan.view.block, other
    cdef Loan each
    cdef char* end
    for each in loans:
        other = each.view.block
        if each.owns_block and overlap(block, other):
            end = max(block.data + block.size_bytes, other.data + other.size_bytes)
            if other.data < block.data:
                loan.view.offset_bytes += block.data - other.data
                block.data = other.data
            block.size_bytes = end - block.data
    for each in loans:
        if each.view.block.owner and not each.view.block.writers and contains(block, each.view.block):
            move_to(each, block)


cdef list borrow(tuple arguments, list outer_loans):
    """Return a loan for each distinct plain ndarray that can be borrowed. The others are to stay as they are."""
    cdef list loans = []
    cdef cnp.ndarray array
    cdef Loan loan, other
    for argument in arguments:
        if not cnp.PyArray_CheckExact(argument):
            continue
        array = <cnp.ndarray>argument
        for other in loans:
            if other.array is array:
                break
        else:
            loan = Loan.__new__(Loan)
            loan.array = array
            loan.view = None if shows_live_tensor(array) else wrap(array, False)
            if loan.view is None or loan.view.layout.size == 0:
                continue
            loan.owns_block = True
            for other in outer_loans:
                if loan.owns_block and overlap(loan.view.block, other.view.block):
                    if not contains(other.view.block, loan.view.block):
                        break
                    move_to(loan, other.view.block)
            else:
                if loan.owns_block:
                    join(loans, loan)
                loans.append(loan)
    for loan in loans:
        lock(loan)
    return loans


cdef int end_loans(list loans) except -1:
    """Evaluate what is still pending on the borrowed memory, which is foreign from then on."""
    cdef Loan loan
    cdef Block reader
    try:
        for loan in loans:
            if loan.owns_block and loan.view.block.readers:
                store_readers(loan.view.block)
    finally:
        for loan in reversed(loans):
            unlock(loan)
            loan.view.block.writers += loan.owns_block
            if loan.owns_block and loan.view.block.readers:  # only if evaluating them has failed
                for reader in reachable_readers(loan.view.block) or ():
                    reader.drop_node(DISCARDED)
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
