"""What runs in Ray's driver: another process, or threads of a program that has called ray.init."""
