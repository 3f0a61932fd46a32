"""For `check`: tells the reads with which a loop waits for a flag from the other reads in that loop."""
