"""From source text to LLVM IR."""
