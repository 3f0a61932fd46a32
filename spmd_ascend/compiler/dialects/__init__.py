"""Edits of the text for what the vendor's compiler takes and stock clang does not."""
