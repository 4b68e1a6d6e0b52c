"""What each operator means, written once over a few primitives.

In: a `Builder`, which a back end supplies, and values. Out: values. Nothing here knows about LLVM or memory.
"""
