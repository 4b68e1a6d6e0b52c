"""Keeps what follows from a call's layouts and options, which on small tensors takes longer than the arithmetic."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.type cimport PyType_Check
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from mshadowpy._graph.block cimport View
from mshadowpy._graph.layout cimport Layout
from mshadowpy._storage.memory cimport device_name

cnp.import_array()

cdef enum:
    MAX_ENTRIES = 256  # for each function
    MAX_WORDS = 256  # of a key
    RECENT_BITS = 4

cdef enum Tag:
    TENSOR, INTEGER, REAL, TEXT, SEQUENCE, OBJECT

cdef struct Key:
    int count
    uint64_t digest
    uint64_t words[MAX_WORDS]


@cython.final
cdef class Entry:
    cdef bytes key
    cdef object value
    cdef list held  # the objects that the key knows by their address


cdef inline bint add_word(Key* key, uint64_t word) noexcept:
    if key.count == MAX_WORDS:
        return False
    key.words[key.count] = word
    key.count += 1
    key.digest = (key.digest << 7 | key.digest >> 57) + word
    return True


cdef inline bint add_tag(Key* key, Tag tag, uint64_t count) noexcept:
    return add_word(key, count << 8 | <uint64_t>tag)


cdef bint add_tensor(Key* key, View tensor) noexcept:
    cdef Layout layout = tensor.layout
    cdef int axis
    add_tag(key, TENSOR, <uint64_t>tensor.block.device << 16 | layout.dtype.code << 8 | layout.ndim)
    for axis in range(layout.ndim):
        add_word(key, layout.shape[axis])
        add_word(key, layout.strides[axis])
    return key.count < MAX_WORDS


cdef bint add_text(Key* key, str text) except -1:
    cdef Py_ssize_t at, size
    cdef const char* letters = PyUnicode_AsUTF8AndSize(text, &size)
    cdef uint64_t word = 0
    add_tag(key, TEXT, size)
    for at in range(size):
        word = word << 8 | <unsigned char>letters[at]
        if at & 7 == 7:
            add_word(key, word)
    return add_word(key, word)


cdef bint add_option(Key* key, object option, list held) except -1:
    """Return False for what could change under the key, such as an array."""
    cdef int overflow = 0
    cdef uint64_t word
    cdef double real
    if type(option) is int:
        word = PyLong_AsLongLongAndOverflow(option, &overflow)
        return not overflow and add_tag(key, INTEGER, 0) and add_word(key, word)
    if type(option) is str:
        return add_text(key, <str>option)
    if type(option) is tuple or type(option) is list:
        if not add_tag(key, SEQUENCE, len(option)):
            return False
        for item in option:
            if not add_option(key, item, held):
                return False
        return True
    if type(option) is float:
        real = option
        memcpy(&word, &real, sizeof(double))
        return add_tag(key, REAL, 0) and add_word(key, word)
    if option is None or type(option) is bool or PyType_Check(option) or cnp.PyArray_DescrCheck(option):
        if held is not None:
            held.append(option)
        return add_tag(key, OBJECT, 0) and add_word(key, <size_t><void*>option)
    return isinstance(option, cnp.integer) and add_option(key, int(option), held)


cdef bint make_key(Key* key, tuple arguments, int tensors, list held) except -1:
    cdef Py_ssize_t position
    key.count = key.digest = 0
    for position in range(len(arguments)):
        if position < tensors and not add_tensor(key, <View?>arguments[position]):
            return False
        if position >= tensors and not add_option(key, arguments[position], held):
            return False
    return True


cdef class Remembered:
    """A pure function of some tensors' layouts and devices, and then of options. It is called once for each."""

    def __init__(self, function, int tensors):
        self.function = function
        self.tensors = tensors
        self.entries = {}
        self.recent = [None] * (1 << RECENT_BITS)

    cdef object prepare(self, tuple arguments):
        return self.function(*arguments)

    cdef object find(self, tuple arguments):
        cdef Key key
        if not make_key(&key, arguments, self.tensors, None):
            return None
        cdef Py_ssize_t size = key.count * sizeof(uint64_t)
        cdef Py_ssize_t place = (key.digest * 0x9E3779B97F4A7C15ULL) >> (64 - RECENT_BITS)
        cdef Entry entry = <Entry>self.recent[place]
        if entry is None or len(entry.key) != size or memcmp(PyBytes_AS_STRING(entry.key), key.words, size):
            words = PyBytes_FromStringAndSize(<char*>key.words, size)
            entry = <Entry>self.entries.get(words)
            if entry is None:
                entry = Entry.__new__(Entry)
                entry.key, entry.held = words, []
                make_key(&key, arguments, self.tensors, entry.held)
                entry.value = self.prepare(arguments)
                if len(self.entries) >= MAX_ENTRIES:
                    self.entries.pop(next(iter(self.entries)), None)
                self.entries[words] = entry
            self.recent[place] = entry
        return entry.value

    cdef object get(self, tuple arguments):
        found = self.find(arguments)
        return self.function(*arguments) if found is None else found

    def __call__(self, *arguments):
        return self.get(arguments)


def device_for(View x not None):
    """Return where the results and the constants of an operation on `x` belong. For pinned memory that is "cpu"."""
    return device_name(x.block.device)


def remembered(int tensors):
    """Return a decorator for a function whose first arguments are so many tensors. It must not keep or read those."""
    return lambda function: Remembered(function, tensors)
