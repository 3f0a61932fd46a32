"""The AIV cores, the processes and Ray actors that host them, and the protocol that drives them. Not public."""
