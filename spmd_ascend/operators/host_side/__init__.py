"""Runs an operator project's op_host, which is the user's C++, in a process of its own.

`building` compiles it against the headers in operators/native. `process` is what the rest of the package uses: it
sends `requests` over a `connection`, and has `definitions`, `tiling_classes` and `wording` make sense of the replies.
"""
