"""The quick tier's two runs on Ray. The other files here go into depth."""

import pytest
from programs import ROOT, run_files


@pytest.mark.parametrize(("where", "nodes"), [([], 1), (["--nodes", "2"], 2)], ids=["one machine", "two nodes"])
def test_an_example_passes(tmp_path, where, nodes):
    done = run_files(tmp_path, ROOT / "examples/histogram.asc", "--workers", "1", *where, backend="ray")
    assert (done.status, done.stdout, done.report["findings"]) == (0, "PASS\n", []), done.stderr
    (launch,) = done.report["launches"]
    assert len(launch["blocks_per_node"]) == nodes
    assert sum(launch["blocks_per_node"]) == launch["blocks"] == 40
