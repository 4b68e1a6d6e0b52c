cdef object array_ufunc_method(type owner)
cdef object array_function(object function, object types, tuple arguments, dict keywords)
