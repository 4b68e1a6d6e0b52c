from mshadowpy._graph.block cimport View


# One of Python's operators.
cdef class Operator:
    cdef object function
    cdef object eager, eager_in_place


cdef Operator python_operator(str name, str ufunc_name)
cdef object unary(Operator spelling, View x)
cdef object binary(Operator spelling, object a, object b)
cdef object in_place(Operator spelling, View target, void* other)
