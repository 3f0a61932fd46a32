"""What becomes of findings after a run: the gate and its baseline, SARIF, and the page. For the command and pytest."""
