"""Code generation. In: a pass, or a run of its values. Out: LLVM IR as text. Nothing is run here."""
