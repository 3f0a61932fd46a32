"""The aclnn functions through which C++ programs call an operator.

Before a run, `signatures.py` and `generated_code.py` make the functions from a definition. `environment.py` puts them
where a caller's build looks, and `cmake_steps.py` does so for a project's own `npu_op_*` commands. The functions carry
their operator's `origins.py`, and only forward their arguments. During a run, `answers.py` gives the host runtime the
objects that answer: `argument_calls.py`, `executor_calls.py` and `named_calls.py`.
"""
