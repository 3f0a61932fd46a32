import json
from dataclasses import replace

import pytest

from host_runtime.findings import Detail, Finding, Location, Place
from spmd_ascend.reports import sarif
from spmd_ascend.reports.results import Judged, Results


@pytest.fixture
def race(tmp_path, monkeypatch):
    """It lies in a submodule, and the working directory is a build folder."""
    for folder in (".git", "build", "my ops"):
        (tmp_path / folder).mkdir()
    (tmp_path / "my ops/.git").write_text("gitdir: ../.git/modules/ops\n")
    (tmp_path / "my ops/加#.asc").write_text("a;\nb;\nc;\n")
    monkeypatch.chdir(tmp_path / "build")
    one, two, caller = (Location(str(tmp_path / "my ops/加#.asc"), line) for line in (1, 2, 3))
    details = [Detail("(1) writes", [one, caller]), Detail("(2) reads", [two]), Detail("help: wait")]
    return Finding("gm-race", "x[0] races", details, places=frozenset([Place((one, caller)), Place((two,))]))


def text_of(title, findings, earlier=""):
    results = Results(title, "", True, True, findings=[Judged(finding, True) for finding in findings])
    return sarif.text_of(results, earlier.encode())


def run_in(text):
    (run,) = json.loads(text)["runs"]
    return run


def test_a_finding(race):
    run = run_in(text_of("check", [race]))
    (result,) = run["results"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [result["ruleId"]] == ["gm-race"]
    assert result["message"] == {"text": "x[0] races\nhelp: wait"}
    artifact = {"uri": "my%20ops/%E5%8A%A0%23.asc", "uriBaseId": "%SRCROOT%"}
    assert result["locations"] == [{"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": 1}}}]
    related = [
        (at["message"]["text"], at["physicalLocation"]["region"]["startLine"]) for at in result["relatedLocations"]
    ]
    assert related == [("(1) writes", 1), ("called from", 3), ("(2) reads", 2)]


def test_levels(race):
    findings = [race, replace(race, is_harmless=True), replace(race, level="warning")]
    assert [result["level"] for result in run_in(text_of("check", findings))["results"]] == ["error", "warning", "note"]


def test_the_main_location_is_in_the_repository_if_any_is(race):
    outside = [Location("/usr/include/a.h", 0), Location("/cache/<source>", 1)]
    crash = Finding("crash", "[a](https://a.invalid)", [Detail("at", outside)])
    called = replace(crash, details=[Detail("at", [*outside, race.locations[0]])])
    first, second = run_in(text_of("run", [crash, called]))["results"]
    assert first["locations"] == [{"physicalLocation": {"artifactLocation": {"uri": "file:///usr/include/a.h"}}}]
    assert second["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].startswith("my%20ops/")
    assert first["message"]["text"] == "[a\\](https://a.invalid)"


def test_no_finding_is_lost(race):
    run = run_in(text_of("run", [race, replace(race, message="another"), Finding("setup", "no disk")]))
    assert len({result["partialFingerprints"]["spmdAscend/v1"] for result in run["results"]}) == 2
    (note,) = run["invocations"][0]["toolExecutionNotifications"]
    assert note == {"level": "error", "message": {"text": "error[setup]: no disk"}}


def test_runs_that_share_a_file_replace_only_their_own_results(race):
    other = replace(race, kind="ub-race")

    def found_by(text):
        return {result["ruleId"]: result["properties"]["foundBy"] for result in run_in(text)["results"]}

    both = text_of("b", [race, other], text_of("a", [race], '{"runs": 3}'))
    assert found_by(both) == {"gm-race": ["a", "b"], "ub-race": ["b"]}
    again = text_of("b", [], both)
    assert found_by(again) == {"gm-race": ["a"]} and len(run_in(again)["invocations"]) == 2
