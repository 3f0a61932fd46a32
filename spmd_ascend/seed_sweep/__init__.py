"""Runs many seeds, compares their outcomes and names the bugs behind them, for the command line and Python alike.

| module | job |
|---|---|
| `sweep` | runs the seeds on the workers, and hands over their runs in order |
| `tally` | counts the outcomes, keeps a few whole runs, and chooses the seeds to check |
| `groups` | puts the outcomes of one bug together, and says what that bug is |
| `summary` | the report for a terminal |
| `downloads`, `differences`, `elements` | what a run copied back from GM, and how two runs differ in that |
| `lineage` | in a checked run, the kernels that each download comes from |
"""
