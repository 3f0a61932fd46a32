"""What stands in for the vendor's toolkit: the compiler driver, the libraries, and the CMake package."""
