from mshadowpy._graph.block cimport View
from mshadowpy._graph.layout cimport Layout


cdef View filled(Layout layout, object value, int place)
