"""Borrows ndarrays for the length of a call, so that pending expressions can read them with no copy."""

cimport numpy as cnp
from cpython.object cimport PyObject

from mshadowpy._graph.block cimport PADDING_COPY, READ_ONLY, Block, View, add_to, hold, let_go, reachable_readers
from mshadowpy._graph.form cimport DISCARDED
from mshadowpy._graph.layout cimport Layout
from mshadowpy._runtime.arrays cimport array_at
from mshadowpy._tensor.convert cimport array_layout, export, shows_live_tensor, wrap
from mshadowpy._tensor.evaluate cimport store_readers, writable

cnp.import_array()

# The loans, on any thread, whose arrays were writable. Those are read-only meanwhile, to catch a write through
# another name.
cdef Loan* locking = NULL


cdef inline PyObject* block_of(const Loan* loan) noexcept:
    return <PyObject*>(<View>loan.view).block


cdef inline bint is_locked(PyObject* array) noexcept:
    cdef Loan* loan = locking
    while loan and loan.array != array:
        loan = loan.next_locking
    return loan != NULL


cdef inline void lock(Loan* loan) noexcept:
    global locking
    if cnp.PyArray_ISWRITEABLE(<cnp.ndarray>loan.array) or is_locked(loan.array):
        loan.next_locking = locking
        locking = loan
        loan.locks = True
        cnp.PyArray_CLEARFLAGS(<cnp.ndarray>loan.array, cnp.NPY_ARRAY_WRITEABLE)
    (<View>loan.view).flags = 0 if loan.locks else READ_ONLY


cdef inline void unlock(Loan* loan) noexcept:
    cdef Loan** link = &locking
    if loan.locks:
        while link[0] != loan:
            link = &link[0].next_locking
        link[0] = loan.next_locking
        if not is_locked(loan.array):
            cnp.PyArray_ENABLEFLAGS(<cnp.ndarray>loan.array, cnp.NPY_ARRAY_WRITEABLE)


cdef inline bint overlap(const Loan* first, const Loan* second) noexcept:
    cdef PyObject* a = block_of(first)
    cdef PyObject* b = block_of(second)
    return ((<Block>a).data < (<Block>b).data + (<Block>b).size_bytes
            and (<Block>b).data < (<Block>a).data + (<Block>a).size_bytes)


cdef inline bint contains(Block outer, Block inner) noexcept:
    return outer.data <= inner.data and inner.data + inner.size_bytes <= outer.data + outer.size_bytes


cdef void move_to(Loan* loan, Block block) noexcept:
    cdef View view = <View>loan.view
    view.rebind(block, view.layout, view.block.data + view.offset_bytes - block.data)
    loan.owns_block = False


cdef inline bint meets_any(const Loan* loan) noexcept:
    cdef const Loan* other = loan.older
    while other and not overlap(loan, other):
        other = other.older
    return other != NULL


cdef void join(Loan* loan, Loan* outer) noexcept:
    """Widen the loan's block to take in every other that it overlaps, so that a write through one is seen by all."""
    cdef View view = <View>loan.view
    cdef Block block = view.block, other
    cdef Loan* each = loan.older
    cdef char* end
    while each != outer:
        other = <Block>block_of(each)
        if each.owns_block and overlap(loan, each):
            end = max(block.data + block.size_bytes, other.data + other.size_bytes)
            if other.data < block.data:
                view.offset_bytes += block.data - other.data
                block.data = other.data
            block.size_bytes = end - block.data
        each = each.older
    each = loan.older
    while each != outer:
        other = <Block>block_of(each)
        if other.owner and not other.writers and contains(block, other):
            move_to(each, block)
        each = each.older


cdef bint share_block(Loan* loan, Loan* outer) noexcept:
    """Put a loan on one block with those that it overlaps. That cannot be done if an outer call has part of it."""
    cdef Loan* other = outer
    while other:
        if overlap(loan, other):
            if not contains(<Block>block_of(other), <Block>block_of(loan)):
                return False
            move_to(loan, <Block>block_of(other))
            return True
        other = other.older
    join(loan, outer)
    return True


cdef int borrow(PyObject** arguments, Py_ssize_t count, Loan* room, Loan** newest) except -1:
    """Make a loan for each distinct plain ndarray that can be borrowed. The others are to stay as they are."""
    cdef Loan* outer = newest[0]
    cdef PyObject* array
    cdef View view
    cdef Py_ssize_t position
    for position in range(count):
        array = arguments[position]
        if not cnp.PyArray_CheckExact(<object>array) or loan_of(newest[0], outer, array):
            continue
        if cnp.PyArray_BASE(<cnp.ndarray>array) != NULL and shows_live_tensor(<object>array):
            continue
        view = wrap(<cnp.ndarray>array, False)
        room[0] = Loan(array, <PyObject*>view, newest[0], NULL, False, True)
        if view is not None and view.layout.size and (not meets_any(room) or share_block(room, outer)):
            hold(room.view)
            lock(room)
            newest[0] = room
            room += 1
    return 0


cdef inline bint is_still_read(const Loan* loan) noexcept:
    return loan.owns_block and (<Block>block_of(loan)).readers != NULL


cdef int end_loans(Loan* newest, Loan* outer) except -1:
    """Evaluate what is still pending on the borrowed memory, which is foreign from then on."""
    cdef Loan* loan = newest
    while loan != outer and not is_still_read(loan):
        loan = loan.older
    if loan == outer:
        give_back(newest, outer)
        return 0
    try:
        while loan != outer:
            if is_still_read(loan):
                store_readers(<Block>block_of(loan))
            loan = loan.older
    finally:
        give_back(newest, outer)
    return 0


cdef void give_back(Loan* newest, Loan* outer) noexcept:
    cdef Loan* loan = newest
    while loan != outer:
        unlock(loan)
        add_to(&(<Block>block_of(loan)).writers, loan.owns_block)
        loan = loan.older
    loan = newest
    while loan != outer:
        if is_still_read(loan):  # only if evaluating them has failed
            for reader in reachable_readers(<Block>block_of(loan)) or ():
                (<Block>reader).drop_node(DISCARDED)
        let_go(loan.view)
        loan = loan.older


cdef inline bint is_all_of(PyObject* owner, char* data, Layout layout):
    """Say whether an owner is an ndarray that only its block has, and that shows just these elements."""
    if owner.ob_refcnt > 1 or not cnp.PyArray_CheckExact(<object>owner) or (<cnp.ndarray>owner).data != data:
        return False
    return cnp.PyArray_ISWRITEABLE(<cnp.ndarray>owner) and array_layout(<cnp.ndarray>owner) is layout


cdef cnp.ndarray hand_over(View view):
    """Return an ordinary ndarray for a result."""
    cdef bint to_write = not view.flags & (READ_ONLY | PADDING_COPY)
    if view.block.owner == NULL:
        return export(view, to_write)
    cdef char* data = writable(view)
    view.block.writers += 1
    if to_write and is_all_of(view.block.owner, data, view.layout) and view.block.handles == 1:
        return <cnp.ndarray>view.block.owner
    # With the owner as its base, results that are passed in again and again form no chain.
    return array_at(data, view.layout, to_write, <object>view.block.owner)
