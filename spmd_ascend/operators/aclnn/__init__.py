"""The aclnn functions through which C++ programs call an operator."""
