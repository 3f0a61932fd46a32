"""Order inside the V pipe and inside a SIMD VF, and stale reads from the SIMT DCache."""

import functools

import numpy as np
import pytest
from pipe_order_kernels import FAMILIES, PRELUDE
from programs import Batch, cited

import spmd_ascend

pytestmark = pytest.mark.full

SEEDS = 6
BUGS = [(family, name) for family, rows in FAMILIES.items() for name in rows.bugs]
SOUND = [(family, name) for family, rows in FAMILIES.items() for name in rows.sound]


@functools.cache
def built(family):
    return Batch(FAMILIES[family].texts(), PRELUDE, **FAMILIES[family].options)


def runtime(family, **options):
    device = FAMILIES[family].options.get("device")
    return spmd_ascend.Runtime(backend="local", workers=1, device=device, timeout=60, **options)


def launch(family, name, mended):
    """Returns the bytes of the result, and the findings."""
    gm = np.zeros(512, np.float32 if "device" in FAMILIES[family].options else np.int32)
    try:
        built(family)[name][FAMILIES[family].blocks](gm, int(mended))
    except spmd_ascend.AclError as error:
        return None, error.findings
    return gm.tobytes(), []


@functools.cache
def findings_in(family):
    """For each kernel, those of its mended form and then of its other."""
    with runtime(family, check=True):
        names = FAMILIES[family].texts()
        return {name: [launch(family, name, mended)[1] for mended in (True, False)] for name in names}


@pytest.mark.parametrize(("family", "name"), BUGS)
def test_a_bug_is_named_by_both_its_lines_and_its_mended_form_is_quiet(family, name):
    of_mended, findings = findings_in(family)[name]
    report = "\n".join(map(str, [*of_mended, *findings]))
    assert not of_mended and [finding.kind for finding in findings] == [FAMILIES[family].kind], report
    assert built(family).marked[name] <= cited(findings), report
    assert FAMILIES[family].bugs[name].says in report


@pytest.mark.parametrize(("family", "name"), SOUND)
def test_correct_code_that_looks_alike_is_quiet(family, name):
    assert [str(finding) for findings in findings_in(family)[name] for finding in findings] == []


def results_of(family, **options):
    with runtime(family, **options):
        names = FAMILIES[family].texts()
        return {(name, mended): launch(family, name, mended)[0] for name in names for mended in (True, False)}


@pytest.mark.parametrize("family", FAMILIES)
def test_seeds_make_the_bugs_strike_and_change_nothing_else(family):
    plain = results_of(family)
    seeded = [results_of(family, seed=seed) for seed in range(SEEDS)]
    changed = {key for results in seeded for key, result in results.items() if result != plain[key]}
    assert changed == {(name, False) for name, bug in FAMILIES[family].bugs.items() if bug.strikes}
    assert results_of(family, seed=0) == seeded[0]


def test_one_register_across_two_loops_is_a_warning_that_hides_no_error_and_that_no_seed_breaks():
    body = """for (int row = 0; row < 2; ++row) StoreAlign(x + 64 * row, a, all);  // HERE
        for (int row = 0; row < 2; ++row) {
            LoadAlign(a, x + 64 * row);  // HERE
            put(x + 128 + 64 * row, a);
        }
        if (!mended) { LoadAlign(c, x + 64); put(x + 64, c); }"""
    batch = Batch({"loops": FAMILIES["in a VF"].kernel.replace("BODY", body)}, PRELUDE)
    gm = np.zeros(512, np.int32)
    with runtime("in a VF", check=True) as rt:
        with pytest.warns(RuntimeWarning, match="perhaps in no defined order"):
            batch["loops"][1](gm, 1)
        assert not rt.findings
        with pytest.raises(spmd_ascend.AclError, match=r"\(2\) may overtake \(1\)"):
            batch["loops"][1](gm, 0)
    for seed in range(SEEDS):
        with runtime("in a VF", seed=seed):
            batch["loops"][1](gm, 1)
        assert (gm[:256] == 5).all()


def test_a_race_inside_a_vf_does_not_swallow_one_between_pipes():
    kernel = FAMILIES["in a VF"].kernel.replace("BODY", "StoreAlign(x, a, all);\nStoreAlign(x, b, all);")
    batch = Batch({"both": kernel.replace("Order<HardEvent::V_MTE3>();", "")}, PRELUDE)
    with runtime("in a VF", check=True), pytest.raises(spmd_ascend.AclError) as caught:
        batch["both"][1](np.zeros(512, np.int32), 0)
    assert {"may overtake" in str(finding) for finding in caught.value.findings} == {True, False}
