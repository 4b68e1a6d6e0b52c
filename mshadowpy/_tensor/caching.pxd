cdef class Remembered:
    cdef object function
    cdef int tensors  # how many of the first arguments are
    cdef dict entries
    cdef list recent

    cdef object find(self, tuple arguments)  # what `prepare` gave for their like, or None if they make no key
    cdef object prepare(self, tuple arguments)
    cdef object get(self, tuple arguments)  # what the function returns
