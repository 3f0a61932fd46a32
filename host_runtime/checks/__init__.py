"""What `check` does on the host: races between blocks and between streams, bounds in GM, and all the wording.

`checker` is the way in. `launch_checks` and `races` judge one launch, from what `notes` and `footprints` read of the
workers' reports. `stream_order` judges the order of tasks, and `stream_races` words what it finds. `log` decides which
findings are shown. The checks inside a block run natively, in workers/native/checker.
"""
