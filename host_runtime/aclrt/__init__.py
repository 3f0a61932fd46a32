"""The aclrt calls, with one module for each family."""
