# The order of a reduction, which fixes its bits. It depends on the operand's shape and nominal axis order alone.
#
# In chains: CHAIN elements are folded one after another, from the identity. A longer run is cut into such pieces,
# and their results are reduced in the same way.
#
# In lanes: element i goes to lane i mod LANES. A lane folds CHAIN elements into a subtotal, and then up to CHAIN
# subtotals, each from the identity. Lane k then takes in lane k + LANES / 2, and so on down to one lane. A run of
# over LANES_PIECE elements is cut into such pieces, and their results are reduced in the same way.
#
# Either way an element passes through O(log n) operations, and pieces can go to any thread.
cpdef enum:
    CHAIN = 16
    LANES = 16
    LANES_PIECE = LANES * CHAIN * CHAIN
    # A reduction goes in lanes if it is this long, and has fewer than so many kept elements inside the reduced axes.
    MIN_LANES_RUN = 32
    MIN_KEPT_RUN = 8
    # A longer run of several axes is reduced row by row first, if its rows are this long. Tiles can then be
    # rectangles, which a transposed operand needs.
    MAX_JOINED_RUN = 1 << 18
    MIN_OWN_ROW = 512
