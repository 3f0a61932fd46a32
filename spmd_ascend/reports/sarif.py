"""Findings in SARIF 2.1.0, for code-review tools."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote

from host_runtime.findings import Finding, Location, is_text_alone, visible
from spmd_ascend.reports import fingerprints, repository
from spmd_ascend.reports.kinds import meaning_of
from spmd_ascend.reports.results import Judged, Results

_TOOL = "spmd-ascend"
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_FINGERPRINT = "spmdAscend/v1"
_TOP = "%SRCROOT%"
_MAX_RELATED = 100
"""More than that are refused by some tools."""

_Json = dict[str, Any]


def text_of(results: Results, earlier: bytes = b"") -> str:
    """`earlier` is a file that other runs have written. Their results stay, and this run's old ones go."""
    title = visible(results.title)
    found, invocations = _without_run(title, earlier)
    repeats = Counter[str]()
    for judged in (judged for judged in results.findings if judged.finding.locations):
        name = fingerprints.fingerprint(judged.finding, _lasting_name)
        repeats[name + judged.finding.severity] += 1
        result = _result_of(judged, f"{name}:{repeats[name + judged.finding.severity]}")
        found_by = found[_key_of(result)]["properties"]["foundBy"] if _key_of(result) in found else []
        result["properties"]["foundBy"] = sorted({*found_by, *map(visible, judged.tests or [title])})
        found[_key_of(result)] = result
    # Review tools refuse a result with no place.
    notes = [_notification_of(judged.finding) for judged in results.findings if not judged.finding.locations]
    invocations.append(
        {"commandLine": title, "executionSuccessful": results.has_ended, "toolExecutionNotifications": notes}
    )
    kinds = sorted({result["ruleId"] for result in found.values()})
    driver = {
        "name": _TOOL,
        "version": metadata.version(_TOOL),
        "rules": [{"id": kind, "shortDescription": {"text": meaning_of(kind)}} for kind in kinds],
    }
    run = {"tool": {"driver": driver}, "invocations": invocations, "results": list(found.values())}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _without_run(title: str, earlier: bytes) -> tuple[dict[tuple[str, str], _Json], list[_Json]]:
    """The results, by their keys, and the invocations. Nothing stays of another tool's file."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        (run,) = json.loads(earlier)["runs"]
        if run["tool"]["driver"]["name"] == _TOOL:
            found = {}
            for result in run["results"]:
                properties = result["properties"]
                properties["foundBy"] = [other for other in properties["foundBy"] if other != title]
                if properties["foundBy"]:
                    found[_key_of(result)] = result
            return found, [other for other in run["invocations"] if other["commandLine"] != title]
    return {}, []


def _key_of(result: _Json) -> tuple[str, str]:
    return result["partialFingerprints"][_FINGERPRINT], result["properties"]["severity"]


def _notification_of(finding: Finding) -> _Json:
    return {"level": finding.level, "message": _message_of(str(finding).split("\n"))}


def _result_of(judged: Judged, fingerprint: str) -> _Json:
    finding = judged.finding
    cited = [
        (detail.text if depth == 0 else "called from", location)
        for detail in finding.details
        for depth, location in enumerate(dict.fromkeys(detail.stack))
    ]
    related = [
        {"id": number, **_location_of(location), "message": _message_of([text or finding.message])}
        for number, (text, location) in enumerate(cited[:_MAX_RELATED], 1)
    ]
    sentences = [*finding.message.split("\n"), *(detail.text for detail in finding.details if not detail.stack)]
    result: _Json = {
        "ruleId": finding.kind,
        "level": "note" if finding.level == "warning" else "error" if finding.severity == "high" else "warning",
        "message": _message_of(sentences),
        "locations": [_location_of(next(filter(_can_be_reviewed, finding.locations), finding.locations[0]))],
        "relatedLocations": related,
        "partialFingerprints": {_FINGERPRINT: fingerprint},
        "properties": {"severity": finding.severity},
    }
    if judged.is_known:
        result["suppressions"] = [{"kind": "external", "justification": "It is in the baseline."}]
    return result


def _message_of(sentences: Iterable[str]) -> _Json:
    """In SARIF, [text](target) is a link. An index such as z[3] is none, and is left as it is."""
    text = "\n".join(visible(sentence) for sentence in sentences if sentence)
    return {"text": re.sub(r"\](?=\()", r"\\]", text)}


def _name_in_repository(file: str) -> str | None:
    """From the top of its git checkout, or else from the working directory. None if it lies elsewhere."""
    name = repository.name_from(repository.top_of(Path(file).parent) or Path.cwd().resolve(), file)
    return None if name.startswith("../") else name


def _can_be_reviewed(location: Location) -> bool:
    return not is_text_alone(location.file) and _name_in_repository(location.file) is not None


def _lasting_name(file: str) -> str:
    return _name_in_repository(file) or Path(file).name


def _location_of(location: Location) -> _Json:
    if name := _name_in_repository(location.file):
        artifact = {"uri": quote(os.fsencode(name)), "uriBaseId": _TOP}
    else:
        artifact = {"uri": Path(location.file).resolve().as_uri()}
    region = {"region": {"startLine": location.line}} if location.line > 0 else {}
    return {"physicalLocation": {"artifactLocation": artifact, **region}}
