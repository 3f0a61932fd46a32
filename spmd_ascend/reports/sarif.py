"""Findings in SARIF 2.1.0, for code-review tools."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote

from host_runtime.findings import Location, visible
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
    for judged in results.findings:
        result = _result_of(judged)
        key = result["partialFingerprints"][_FINGERPRINT], result["properties"]["severity"]
        found_by = found[key]["properties"]["foundBy"] if key in found else []
        result["properties"]["foundBy"] = sorted({*found_by, *map(visible, judged.tests or [title])})
        found[key] = result
    invocations.append({"commandLine": title, "executionSuccessful": results.has_ended})
    kinds = sorted({result["ruleId"] for result in found.values()})
    driver = {
        "name": _TOOL,
        "version": metadata.version(_TOOL),
        "rules": [{"id": kind, "shortDescription": {"text": meaning_of(kind)}} for kind in kinds],
    }
    run = {"tool": {"driver": driver}, "invocations": invocations, "results": list(found.values())}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _without_run(title: str, earlier: bytes) -> tuple[dict[tuple[str, str], _Json], list[_Json]]:
    """The results, by their fingerprints and severities, and the invocations. Nothing stays of another tool's file."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        (run,) = json.loads(earlier)["runs"]
        if run["tool"]["driver"]["name"] == _TOOL:
            found = {}
            for result in run["results"]:
                properties = result["properties"]
                properties["foundBy"] = [other for other in properties["foundBy"] if other != title]
                if properties["foundBy"]:
                    found[result["partialFingerprints"][_FINGERPRINT], properties["severity"]] = result
            return found, [other for other in run["invocations"] if other["commandLine"] != title]
    return {}, []


def _result_of(judged: Judged) -> _Json:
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
        "locations": [_location_of(location) for _, location in cited[:1]],
        "relatedLocations": related,
        "partialFingerprints": {_FINGERPRINT: fingerprints.fingerprint(finding, _lasting_name)},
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


def _lasting_name(file: str) -> str:
    return _name_in_repository(file) or Path(file).name


def _location_of(location: Location) -> _Json:
    if name := _name_in_repository(location.file):
        artifact = {"uri": quote(os.fsencode(name)), "uriBaseId": _TOP}
    else:
        artifact = {"uri": Path(location.file).resolve().as_uri()}
    region = {"region": {"startLine": location.line}} if location.line > 0 else {}
    return {"physicalLocation": {"artifactLocation": artifact, **region}}
