"""The expression graph. In: operands and a loop. Out: a view of a pending block, known to the blocks that it reads."""
