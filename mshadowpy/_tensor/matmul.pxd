cdef object matmul(object a, object b)
