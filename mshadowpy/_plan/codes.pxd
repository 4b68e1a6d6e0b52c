# The key of a pass: a header, then one Code for each value. It holds no scalar, address or exact size.
from libc.stdint cimport uint16_t


cpdef enum Head:  # and what the Code's three fields hold
    # The reduced axis, plus STEP_UNIT times the rows if some access is woven; the axes that a tile has, plus LARGE;
    # and 1 if the reduction is split, or SHORT.
    HEADER
    LOAD  # dtype, access, whether a store writes the same elements
    INDEX_VALUE  # dtype, access, how far its address is shifted right
    STORE  # operand, access, whether a load reads the same elements
    CAST  # operand, dtype
    FOLD  # operand, loop
    FIRST_LOOP  # plus the loop's number: up to three operands

# A tile has two axes, and these are their bits in a mask. An access is `mask + STEP_UNIT * Step`, and may add flags.
cpdef enum:
    ROWS = 1
    COLS = 2
    STEP_UNIT = 4
    TRAILS = 32  # a load of what another has read shortly before, as in a stencil
    WOVEN = 64  # the tile's few rows take turns in memory, with no gaps
    ABOVE = 128  # times a number that tells which load, if any, reads the next row of what this one does
    NEARBY = 32  # that number is this, plus how many accesses later the other one comes
    LARGE = 4  # the pass stores, or sweeps down, more than the cache holds
    SHORT = 2  # the reduced rows are one chain, so a kernel that folds them has their results
    ROW_PADDING = 16  # in elements, of the scratch that kernels use

# How an access moves along its vector axis: the columns if it varies over them, else the rows.
cpdef enum Step:
    UNIT
    REVERSED
    EVERY_2  # these three are their own numbers of elements
    EVERY_3
    EVERY_4
    STRIDED
    TRANSPOSED  # strided, but consecutive along the rows
    SCATTERED  # unaligned, or spread over several axes that other accesses cover with one stride

cdef struct Code:
    uint16_t head
    uint16_t fields[3]
