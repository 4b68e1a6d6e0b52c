cdef object array_ufunc(object ufunc, str method, tuple inputs, dict keywords)
cdef object array_function(object function, object types, tuple arguments, dict keywords)
