"""The lock that is held while LLVM is imported or in use.

Nothing resets llvmlite's own lock after a fork, nor that of an import under way; so a fork waits for this one.
"""

import _thread
import os

compiling = _thread.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release)
