"""Runs NumPy code on tensors, and gives back what the code gave without it."""

import functools
import sys
import types

cimport cython
cimport numpy as cnp
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport Py_TYPE, PyObject
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_New

from mshadowpy._graph.block cimport VALUE, View, is_pending, is_view, points_to_view, spares, view_balance
from mshadowpy._storage.memory cimport HOST
from mshadowpy._tensor.borrowing cimport Loan, borrow, end_loans, hand_over, loan_of
from mshadowpy._tensor.evaluate cimport store, store_views
from mshadowpy._tensor.fallback cimport to_numpy
from mshadowpy._tensor.mode cimport current_call, set_current_call
from mshadowpy._tensor.vectorcall cimport (
    PyObject_Vectorcall, PyVectorcall_NARGS, Vectorcall, as_tuple, call_unpacked, set_new_item, total_count,
    use_vectorcall
)

cnp.import_array()

cdef extern from "Python.h":
    """
    #define ms_has_attributes(object) (Py_TYPE(object)->tp_dictoffset || \
                                       PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_MANAGED_DICT))
    """
    bint has_attributes "ms_has_attributes"(object value)

cdef enum:
    FEW_ARGUMENTS = 8
    FEW_RESULTS = 16
    MAX_DEPTH = 32  # of the containers and objects that are searched for tensors

cdef tuple OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType)


cdef inline bint may_hold_tensors(object value, bint objects) noexcept:
    if type(value) is float or cnp.PyArray_CheckExact(value):
        return False
    return isinstance(value, (tuple, list, dict)) or is_view(value) or (objects and has_attributes(value))


cdef bint is_flat(object sequence) noexcept:
    """Say whether this is the usual tuple or list of results, which needs no search: it has no container, no twins."""
    cdef PyObject** items = PySequence_Fast_ITEMS(sequence)
    cdef Py_ssize_t position, other
    for position in range(PySequence_Fast_GET_SIZE(sequence)):
        if not points_to_view(items[position]):
            if may_hold_tensors(<object>items[position], False):
                return False
        elif items[position].ob_refcnt > 1:
            if position >= FEW_RESULTS:
                return False
            for other in range(position):
                if items[other] == items[position]:
                    return False
    return True


cdef inline object tuple_like(object model, tuple items):
    return items if type(model) is tuple else tuple.__new__(type(model), items)


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Call:
    """One call of a fused function."""

    cdef object function
    cdef Loan* loans
    cdef Loan* outer_loans
    cdef unsigned int epoch  # views made since the call began have this one or a later
    cdef bint keeps_tensors  # it was given some, so its caller expects them
    cdef list found  # while not None, `restore` only collects the tensors that it would replace
    cdef dict seen  # by id: what an object has become, and the object, to keep that id its own

    cdef object restore_view(self, View view):
        cdef Loan* loan = loan_of(self.loans, self.outer_loans, <PyObject*>view)
        if loan:
            return view if self.found is not None else <object>loan.array
        if Py_TYPE(view) != spares.view_type or <int>(view.epoch - self.epoch) < 0:
            return view
        if self.found is not None:
            self.found.append(view)
        if self.found is not None or self.keeps_tensors or view.block.device != HOST:
            return view
        return to_numpy(view) if view.flags & VALUE else hand_over(view)

    cdef int restore_entries(self, object container, int depth, bint objects) except -1:
        cdef Py_ssize_t position
        if isinstance(container, dict):
            places = [(key, item) for key, item in container.items() if may_hold_tensors(item, objects)]
        else:
            places = [(position, <object>PyList_GET_ITEM(container, position))
                      for position in range(PyList_GET_SIZE(container))
                      if may_hold_tensors(<object>PyList_GET_ITEM(container, position), objects)]
        for key, item in places:
            restored = self.restore(item, depth - 1, objects)
            if restored is not item:
                container[key] = restored
        return 0

    cdef object restore(self, object value, int depth, bint objects):
        """Put ndarrays in the place of this call's tensors; in containers, and if `objects` in attributes too."""
        if depth == 0 or not may_hold_tensors(value, objects):
            return value
        known = self.seen.get(<size_t><void*>value)
        if known is not None:
            return (<tuple>known)[0]
        self.seen[<size_t><void*>value] = (value, value)
        result = value
        if is_view(value):
            result = self.restore_view(<View>value)
        elif isinstance(value, tuple):
            items = [self.restore(item, depth - 1, objects) for item in value]
            if any([new is not old for new, old in zip(items, value)]):
                result = tuple_like(value, tuple(items))
        elif isinstance(value, (list, dict)):
            self.restore_entries(value, depth, objects)
        elif not isinstance(value, OPAQUE):
            self.restore_entries(vars(value), depth, objects)
        self.seen[<size_t><void*>value] = (result, value)
        return result

    cdef object restore_flat(self, object sequence, bint evaluates):
        cdef Py_ssize_t position, tensors = 0, count = PySequence_Fast_GET_SIZE(sequence)
        cdef tuple items = sequence if type(sequence) is tuple else as_tuple(PySequence_Fast_ITEMS(sequence), count)
        for item in items:
            tensors += is_view(item)
        if evaluates and tensors:
            store_views(items if tensors == count else tuple([item for item in items if is_view(item)]))
        cdef tuple restored = PyTuple_New(count)
        cdef bint changed = False
        for position in range(count):
            item = items[position]
            if is_view(item):
                item = self.restore_view(<View>item)
                changed |= item is not items[position]
            set_new_item(restored, position, item)
        if changed and type(sequence) is list:
            sequence[:] = restored
        return tuple_like(sequence, restored) if changed and type(sequence) is not list else sequence

    cdef object restore_all(self, object value, bint objects, bint evaluates):
        """As `restore`, after evaluating the tensors together so that they share passes."""
        if is_view(value):
            if evaluates and is_pending((<View>value).block):
                store((<View>value).block)
            return self.restore_view(<View>value)
        if not objects and not isinstance(value, (tuple, list, dict)):
            return value
        if not objects and (type(value) is list or isinstance(value, tuple)) and is_flat(value):
            return self.restore_flat(value, evaluates)
        if evaluates:
            self.found, self.seen = [], {}
            self.restore(value, MAX_DEPTH, objects)
            store_views(self.found)
        self.found, self.seen = None, {}
        try:
            return self.restore(value, MAX_DEPTH, objects)
        finally:
            self.seen = None

    cdef bint may_have_strays(self, Py_ssize_t balance_before) noexcept:
        cdef Loan* loan = self.loans
        while loan != self.outer_loans:
            if loan.view.ob_refcnt > 1:
                return True
            balance_before += 1
            loan = loan.older
        return view_balance() > balance_before

    cdef int restore_strays(self, object result, list arguments) except -1:
        """Find the tensors that the function has left in its arguments, in objects, or in its module or closure."""
        cells = [cell for cell in getattr(self.function, "__closure__", None) or () if cell != types.CellType()]
        contents = [cell.cell_contents for cell in cells]
        module = getattr(self.function, "__globals__", {})
        named = {name: module[name] for name in self.function.__code__.co_names if name in module} if module else {}
        before = named.copy()
        places = [result, arguments, getattr(self.function, "__self__", None), contents, named]
        self.restore_all(places, True, True)
        for cell, content in zip(cells, contents):
            cell.cell_contents = content
        module.update({name: value for name, value in named.items() if value is not before[name]})
        return 0

    cdef inline object run(self, PyObject** lent, Py_ssize_t positional, PyObject* names, PyObject* outer):
        set_current_call(<PyObject*>self, 1)
        try:
            result = PyObject_Vectorcall(self.function, lent, positional, names)
        finally:
            set_current_call(outer, -1)
        return self.restore_all(result, False, outer == NULL or not self.keeps_tensors)


cdef object call_fused(Fused fused, PyObject** arguments, size_t flagged_count, PyObject* names):
    """Call a function with tensors in the place of its ndarray arguments."""
    cdef Py_ssize_t position, positional = PyVectorcall_NARGS(flagged_count)
    cdef Py_ssize_t count = total_count(flagged_count, names), views = view_balance()
    cdef Call call = Call.__new__(Call)
    cdef PyObject* outer = current_call()
    cdef Loan* loan
    cdef Loan usual_room[2 * FEW_ARGUMENTS]
    cdef Loan* room = usual_room
    if count > FEW_ARGUMENTS:
        room = <Loan*>PyMem_Malloc(count * (sizeof(Loan) + sizeof(PyObject*)))
    if room == NULL:
        raise MemoryError()
    cdef PyObject** lent = <PyObject**>(room + count)
    spares.epoch += outer == NULL
    call.epoch, call.function = spares.epoch, fused.function
    call.loans = call.outer_loans = (<Call>outer).loans if outer else NULL
    try:
        borrow(arguments, count, room, &call.loans)
        for position in range(count):
            loan = loan_of(call.loans, call.outer_loans, arguments[position])
            lent[position] = loan.view if loan else arguments[position]
            call.keeps_tensors |= loan == NULL and points_to_view(arguments[position])
        result = call.run(lent, positional, names, outer)
        if not call.keeps_tensors and call.may_have_strays(views):
            call.restore_strays(result, [<object>arguments[position] for position in range(count)])
        return result
    finally:
        try:
            end_loans(call.loans, call.outer_loans)
        finally:
            if room != usual_room:
                PyMem_Free(room)


@cython.final
cdef class Fused:
    """A callable under @fuse, with its name, signature and help. If that is a function, this binds as one does."""

    cdef void* vectorcall
    cdef object function, twin
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, function):
        self.function, self.vectorcall = function, <void*>call_fused
        use_vectorcall(self, &self.vectorcall)
        functools.update_wrapper(self, function, updated=("__dict__",) if type(function) is types.FunctionType else ())

    def __call__(self, *arguments, **keywords):
        return call_unpacked(<Vectorcall>call_fused, self, arguments, keywords)

    def __get__(self, instance, owner):
        binds = type(self.function) is types.FunctionType or type(self.function) is Fused
        return types.MethodType(self, instance) if instance is not None and binds else self

    def __repr__(self):
        return f"<fused {self.function!r}>"

    def __reduce__(self):
        """Where this has taken its function's name, pickle can find the function only through it."""
        name = getattr(self, "__qualname__", "")
        found = sys.modules.get(getattr(self, "__module__", None))
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is not self:
            return Fused, (self.function,)
        if self.__module__ != "__main__" or type(self.function) is not types.FunctionType:
            return name
        return Fused, (self._twin,)  # other processes may have no such module, so cloudpickle sends its functions whole

    @property
    def __annotations__(self):
        return self.function.__annotations__

    @property
    def _twin(self):
        """The function again, under a name by which pickle can find it."""
        if self.twin is None:
            own = self.function
            self.twin = types.FunctionType(own.__code__, own.__globals__, None, own.__defaults__, own.__closure__)
            self.twin.__kwdefaults__, self.twin.__qualname__ = own.__kwdefaults__, f"{self.__qualname__}._twin"
        return self.twin


def is_fused_code(frame_globals):
    """Say whether these are the globals of the fused function that this thread is running."""
    return current_call() != NULL and getattr((<Call>current_call()).function, "__globals__", None) is frame_globals
