"""What `check` does on the host: races between blocks and between streams, bounds in GM, and all the wording.

`checker` is the way in. `launch_checks` and `races` judge one launch, from what `notes` and `footprints` read of the
workers' reports. `host_order`, `stream_order` and `hand_overs` say what comes after what, `race_finder` and `lifetimes`
judge the `uses` of memory by that, and `stream_races` words what they find. `log` decides which findings are shown.
The checks inside a block run natively, in workers/native/checker.
"""
