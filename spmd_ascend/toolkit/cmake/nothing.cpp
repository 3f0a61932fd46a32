// The source of a target that has no other.
