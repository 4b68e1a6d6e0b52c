# Cython imports a module again for each kind of name that it takes from it: over a thousand times in all. Each of those
# would lock the package while that is being imported, for a seventh of the time. So loaded modules are looked up.
cdef extern from *:
    """
    static inline PyObject *ms_import_module(const char *text) {
        PyObject *name = PyUnicode_FromString(text);
        PyObject *module = name ? PyImport_GetModule(name) : NULL;
        Py_XDECREF(name);
        return module || PyErr_Occurred() ? module : PyImport_ImportModule(text);
    }
    #define PyImport_ImportModule ms_import_module
    """
    object import_module "ms_import_module"(const char* name)
