"""Recipes: passes that have run several times on the same layouts, kept ready to run again.

A plan serves every size, so each use of it lowers the graph, arranges the axes and chooses tiles. On a thousand
elements that takes longer than the kernel. A recipe has all of it done, and leaves a graph only to be matched.
"""

cimport cython
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from mshadowpy._graph.block cimport Block
from mshadowpy._graph.shelf cimport WAYS, Shelf, place_of_digest, put_first
from mshadowpy._plan.domain cimport Strides
from mshadowpy._plan.geometry cimport Geometry
from mshadowpy._plan.grid cimport VECTOR_BYTES, Grid
from mshadowpy._plan.lowering cimport Lowering, reserve
from mshadowpy._plan.pattern cimport Match, Pattern, Request, find_pattern
from mshadowpy._runtime.plans cimport Plan

cdef enum:
    SHELF_BITS = 7
    # Making a recipe costs about as much as lowering three times. These bound the loss where layouts never repeat.
    MISSES_TO_ADD = 3
    MISSES_TO_REPLACE = 64
    TRIALS = 8  # a program's own estimate of its time may be out by ten times, from one processor to another

cdef Shelf shelves[1 << SHELF_BITS]
cdef int misses[1 << SHELF_BITS]
cdef Py_ssize_t uses = 0


@cython.final
@cython.no_gc
cdef class Recipe:
    """A settled plan, with the pattern, strides, geometry and tiles of one use of it."""

    def __dealloc__(self):
        PyMem_Free(self.strides)


cdef inline uint64_t digest_of(const Request* request) noexcept:
    """A summary of what the first root shows of its graph."""
    cdef PyObject* root = request.roots[0]
    return (<size_t>(<Block>root).form + request.count + (<uint64_t>(<Block>root).weight << 24)
            + (<uint64_t>(<Block>root).cost << 36))


cdef PyObject* find_recipe(const Request* request, uint64_t evaluation, Match* match) noexcept:
    global uses
    cdef uint64_t digest = digest_of(request)
    cdef Shelf* shelf = &shelves[place_of_digest(digest, SHELF_BITS)]
    cdef PyObject* recipe
    cdef int way
    for way in range(WAYS):
        recipe = shelf.entries[way]
        if recipe == NULL:
            break
        if (<Recipe>recipe).digest != digest or (<Recipe>recipe).plan.dropped:
            continue
        if (<Recipe>recipe).pattern.match(request, evaluation, match):
            (<Recipe>recipe).plan.used = True
            uses += 1
            return put_first(shelf, way, recipe) if way else recipe
    return NULL


cdef Recipe note_lowered(const Request* request, Lowering lowering, Plan plan, const Geometry* geometry,
                         const Grid* grid):
    """Count a pass that had no recipe, and make one if it is time to.

    Return the recipe that this displaces, if any. Dropping that can run Python code.
    """
    cdef uint64_t digest = digest_of(request)
    cdef uint64_t place = place_of_digest(digest, SHELF_BITS)
    cdef Shelf* shelf = &shelves[place]
    cdef PyObject* last = shelf.entries[WAYS - 1]
    misses[place] += 1
    if misses[place] < (MISSES_TO_REPLACE if last else MISSES_TO_ADD):
        return None
    misses[place] = 0
    cdef Pattern pattern = find_pattern(request, lowering, VECTOR_BYTES if grid else 1)
    if pattern is None:
        misses[place] = -MISSES_TO_REPLACE
        return None
    cdef Recipe displaced, recipe = Recipe.__new__(Recipe)
    recipe.digest = digest
    recipe.pattern = pattern
    recipe.plan = plan
    if grid:
        recipe.grid = grid[0]
    else:
        recipe.geometry = geometry[0]
    recipe.practice[0].trials = recipe.practice[1].trials = TRIALS
    recipe.strides_count = lowering.domain.strides_count
    recipe.strides = <Strides*>reserve(recipe.strides_count * sizeof(Strides))
    memcpy(recipe.strides, lowering.domain.strides, recipe.strides_count * sizeof(Strides))
    Py_INCREF(recipe)
    put_first(shelf, WAYS - 1, <PyObject*>recipe)
    displaced = <Recipe>last if last else None
    Py_XDECREF(last)
    return displaced


def drop_void_recipes():
    """Drop the recipes of plans that have left the cache, and with them those plans' machine code."""
    cdef list dropped = []
    cdef Shelf* shelf
    cdef PyObject* recipe
    cdef int number, way, count
    for number in range(1 << SHELF_BITS):
        shelf, count = &shelves[number], 0
        for way in range(WAYS):
            recipe = shelf.entries[way]
            if recipe and (<Recipe>recipe).plan.dropped:
                dropped.append(<Recipe>recipe)
                shelf.entries[way] = NULL
                Py_XDECREF(recipe)
            elif recipe:
                shelf.entries[way], shelf.entries[count] = NULL, recipe
                count += 1


def recipe_uses():
    """Return how many passes have run from a recipe."""
    return uses
