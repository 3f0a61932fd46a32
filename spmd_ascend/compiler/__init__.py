"""From Ascend C to native code: rewrite launches, run clang, edit its IR, optimise, link, cache. Not public."""
