"""The page of each command, in a browser."""

import re

import numpy as np
import pytest
from programs import HEADERS, kernels, marked, run, run_files

import spmd_ascend
from host_runtime.checks.options import KINDS
from host_runtime.findings import BufferPicture, Detail, Extent, Finding, Location
from spmd_ascend.reports.kinds import MEANINGS
from spmd_ascend.reports.page import buffers, whole_page
from spmd_ascend.reports.results import Judged, Results

full = pytest.mark.full

ATTACK = "</script></style></pre><img src=//a.invalid onerror=alert(1)><!--"
NAME = "<img src=x onerror=alert(1)>&amp;\"'.asc"

# `fill` and `twice` race, and so do the blocks of `flag`, which store the same bytes.
RACY = f"""
__global__ void fill(int* x) {{ x[threadIdx.x] = 1 + threadIdx.x; }}  // {ATTACK} // HERE
__global__ void twice(const int* x, int* y) {{
    __ubuf__ int tile[4];
    tile[threadIdx.x] = x[threadIdx.x + 2];  // HERE
    y[threadIdx.x] = 2 * tile[threadIdx.x];
}}
__global__ void flag(int* done) {{ *done = 1; }}

int main() {{
    aclrtSetDevice(0);
    int *x = Device<int>(8), *y = Device<int>(4), *done = Device<int>(1), result[4];
    aclrtMemset(x, 32, 0, 32);
    aclrtStream one, two;
    aclrtEvent event;
    aclrtCreateStream(&one), aclrtCreateStream(&two), aclrtCreateEvent(&event);
    fill<<<1, 4, 0, one>>>(x);
    twice<<<1, 4, 0, two>>>(x, y);
    flag<<<2, 1, 0, one>>>(done);
    aclrtRecordEvent(event, one);
    aclrtStreamWaitEvent(two, event);
    aclrtSynchronizeDevice();
    aclrtMemcpy(result, 16, y, 16, ACL_MEMCPY_DEVICE_TO_HOST);
    printf("{ATTACK} %d\\n", result[0]);
    aclrtFree(x), aclrtFree(y), aclrtFree(done);
    return result[0] != 6 && getenv("STRICT");
}}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    (folder / NAME).write_text(HEADERS + RACY)
    return folder


def page_of(folder, command, *words, **options):
    file = folder / f"{command}.html"
    return run_files(folder, NAME, "--html", file, *words, command=command, **options), file


def texts(parent, selector):
    return [" ".join(text.split()) for text in parent.locator(selector).all_text_contents()]


@full
def test_check(folder, open_page):
    result, file = page_of(folder, "check", "--", ATTACK)
    page = open_page(file)
    assert result.status == 66 and ATTACK in page.title() and "<img src=x" in page.inner_text("h1")
    assert texts(page, ".verdict") == ["Failed. 1 finding of high severity and 1 finding of low severity."]
    assert texts(page, "#findings h3") == ["High severity: stream-race", "Low severity: gm-race"]

    race = page.locator("#finding1")
    first, second = (line.bounding_box() for line in race.locator(".sides .cited").all())
    assert first["y"] == pytest.approx(second["y"], abs=60) and first["x"] + first["width"] <= second["x"]
    assert ATTACK in race.locator(".cited").first.inner_text()
    assert texts(race, ".buffer .label") == [
        "x: 8 elements of 4 bytes",
        "(1) fill on stream 1 writes x[0:4]",
        "(2) twice on stream 2 reads x[2:6]",
        "the race is on x[2:4]",
    ]
    whole, at_issue = (race.locator(f".track .{role}").bounding_box() for role in ("buffer", "issue"))
    assert at_issue["x"] - whole["x"] == pytest.approx(whole["width"] / 4, abs=1) == at_issue["width"]

    assert texts(page, "#order svg > .title") == ["host thread 0", "stream 1", "stream 2"]
    marks = {texts(box, "text")[0]: texts(box, ".mark") for box in page.locator("#order .marked").all()}
    assert marks == {"flag": ["▽ 2. gm-race"], "fill": ["▲ 1. stream-race"], "twice": ["▲ 1. stream-race"]}


@full
def test_the_keyboard_leads_from_a_finding_to_its_source(folder, open_page):
    page = open_page(page_of(folder, "check")[1])

    def follow(text):
        for _ in range(20):
            page.keyboard.press("Tab")
            if text in page.evaluate("document.activeElement.textContent"):
                page.keyboard.press("Enter")
                page.wait_for_selector(":target:focus")
                return page.locator(":target")
        pytest.fail(f"the keyboard does not reach {text}")

    assert follow("fill on stream 1 and twice").get_attribute("id") == "finding1"
    line = follow(f"{NAME}:{min(marked(RACY))}")
    assert line.locator("code").inner_text() == RACY.splitlines()[1]
    assert 0 <= line.bounding_box()["y"] < 800 and line.locator(".k").count() > 0


@full
def test_run(folder, open_page):
    page = open_page(page_of(folder, "run", "--seed", "1")[1])
    assert "were not looked for" in page.inner_text("header") and page.locator("#findings").count() == 0
    boxes = {texts(box, "text")[0]: box.locator("rect").bounding_box() for box in page.locator("#order .task").all()}
    assert boxes["fill"]["y"] < boxes["flag"]["y"] and boxes["fill"]["x"] == boxes["flag"]["x"] < boxes["twice"]["x"]
    record, wait = boxes["aclrtRecordEvent"], boxes["aclrtStreamWaitEvent"]
    arrows = [arrow.bounding_box() for arrow in page.locator("#order .wait").all()]
    assert any(
        arrow["x"] == pytest.approx(record["x"] + record["width"], abs=9)
        and arrow["x"] + arrow["width"] == pytest.approx(wait["x"], abs=9)
        for arrow in arrows
    )


@full
def test_stress(folder, open_page, monkeypatch):
    monkeypatch.setenv("STRICT", "1")
    result, file = page_of(folder, "stress", "--seeds", "16")
    page = open_page(file)
    assert result.status == 66 and page.locator("#outcomes .index li").count() == len(result.report["groups"])
    passing, failing = page.locator("#group2 .sides > div").all()
    assert "passes" in passing.inner_text() and texts(passing, "pre") == [f"{ATTACK} 6"]
    assert "fails" in failing.inner_text() and texts(failing, "pre") == [f"{ATTACK} 0"]
    assert passing.bounding_box()["y"] == failing.bounding_box()["y"]
    assert [side.locator(".differs").count() for side in (passing, failing)] == [1, 1]
    assert [side.locator(".task").count() for side in (passing, failing)] == [5, 5]
    page.locator("#group2 .help a", has_text="stream-race").click()
    assert "fill on stream 1 and twice on stream 2" in page.inner_text(":target h4")


@full
def test_profile(folder, open_page):
    result, file = page_of(folder, "profile")
    page = open_page(file)
    twice = page.locator("#profile article", has=page.locator("h3", has_text="twice"))
    assert texts(twice, ".costly b") == ["50%", "50%"]
    ticks = [int(title.split()[0]) for title in twice.locator(".costly b").evaluate_all("all => all.map(b => b.title)")]
    (figures,) = (kernel for kernel in result.report["profile"] if kernel["kernel"] == "twice")
    assert sum(ticks) == sum(figures["work_per_pipe"].values())
    rows = [texts(row, "th, td") for row in twice.locator("> table tr").all()[1:]]
    assert rows[0][:2] == ["the static array tile", "16"]
    assert sum(int(size.replace(",", "")) for _, size, _ in rows) == sum(figures["ub"].values())
    assert ATTACK in page.inner_text("#profile")


@full
def test_a_cluster(folder, open_page):
    result, file = page_of(folder, "run", "--nodes", "2", "--workers", "1", backend="ray")
    page = open_page(file)
    assert texts(page, "#nodes h3") == ["Node 0", "Node 1"]
    for cause in ("computing", "fetching", "committing"):
        shown = re.findall(rf"{cause} ([\d.]+) s", page.inner_text("#nodes"))
        in_all = sum(launch["seconds"][cause] for launch in result.report["launches"])
        assert len(shown) == 2 and sum(map(float, shown)) == pytest.approx(in_all, abs=0.002)


@full
def test_a_program_that_does_not_compile(tmp_path, open_page):
    assert run(tmp_path, "int main() { return missing; }", "--html", "out.html", command="check").status == 2
    page = open_page(tmp_path / "out.html")
    assert "did not get to its end" in page.inner_text(".verdict") and "missing" in page.inner_text("#finding1 .cited")


MANY_TASKS = """
__global__ void add(int* x) { *x += 1; }
int main() {
    aclrtSetDevice(0);
    int* x = Device<int>(1);
    aclrtStream stream;
    aclrtCreateStream(&stream);
    for (int i = 0; i < 100000; ++i) {
        if (i == 9000) add<<<2, 1, 0, stream>>>(x);
        else aclrtMemsetAsync(x, 4, 0, 4, stream);
    }
    aclrtSynchronizeDevice();
    aclrtFree(x);
}"""


@full
def test_a_hundred_thousand_tasks(tmp_path, open_page):
    assert run(tmp_path, MANY_TASKS, "--html", "out.html", command="check").status == 66
    assert (tmp_path / "out.html").stat().st_size < 10_000_000
    page = open_page(tmp_path / "out.html")
    (sentence,) = texts(page, "#order .omitted")
    left_out, total = (int(number.replace(",", "")) for number in re.findall(r"\d[\d,]+", sentence)[:2])
    assert total == 200_005 and left_out + page.locator("#order .call, #order .task").count() == total
    page.get_by_text("Show it in the order that ran").click()
    assert texts(page, ":target text")[0] == "add" and 0 <= page.locator(":target").bounding_box()["y"] < 800
    assert page.locator("#order .cut").count() == 2


@full
def test_thousands_of_findings_in_long_lines(tmp_path):
    (source := tmp_path / "dense.asc").write_text(("if(1)" * 200 + "\n") * 1400)
    findings = [
        Finding("gm-race", "<" * 10_000, [Detail(f"({side}) {line}", [Location(str(source), line)]) for side in (1, 2)])
        for line in range(1, 3001)
    ]
    text = whole_page.text_of(Results("check", "", True, True, findings=[Judged(one, True) for one in findings]))
    assert len(text.encode()) < 10_000_000 and "Left out: the details of all but the first" in text
    assert "more findings. --json and --sarif have them all" in text and "more characters" in text


@full
def test_a_scripts_runtimes(tmp_path, open_page):
    (tmp_path / "two.py").write_text(
        "import numpy as np, spmd_ascend\n"
        "ops = spmd_ascend.compile(source='__global__ void add(int* x) { *x += 1; }')\n"
        "for blocks in (1, 2):\n"
        "    with spmd_ascend.Runtime():\n"
        "        ops.add[blocks, 1](np.zeros(1, np.int32))\n"
    )
    assert run_files(tmp_path, "two.py", "--html", "out.html", command="check").status == 66
    page = open_page(tmp_path / "out.html")
    assert texts(page, "#order h3") == ["Runtime 2", "Runtime 1"] and page.locator("#order .marked").count() == 1
    assert "*x += 1;" in page.inner_text("#finding1")


@full
def test_a_notebook_shows_the_same_views(tmp_path, open_page):
    ops = kernels(f"__global__ void add(int* x) {{ *x += 1; }}  // {ATTACK}")

    def add(rt):
        ops.add[8, 1](total := np.zeros(1, np.int32))
        assert total[0] == 8

    with spmd_ascend.Runtime(backend="local", workers=1, check=True) as rt:
        assert rt.findings._repr_html_() is None
        with pytest.raises(spmd_ascend.AclError):
            add(rt)
        cells = [rt.findings, rt.findings[0]]
    with spmd_ascend.Runtime(backend="local", profile=True) as rt:
        add(rt)
        cells.append(rt.profile)
    cells.append(spmd_ascend.stress(add, 8, backend="local", workers=1))
    outputs = "".join(f"<div class=output>{cell._repr_html_()}</div>" for cell in cells)
    (tmp_path / "notebook.html").write_text(f"<!DOCTYPE html><meta charset=utf-8><h2>outside</h2>{outputs}")
    page = open_page(tmp_path / "notebook.html")
    of_list, of_one, profile, outcomes = page.locator(".output").all()
    assert of_list.inner_text() == of_one.inner_text() and ATTACK in of_one.inner_text()
    assert texts(of_one, ".buffer .label")[-1] == "the race is on x[0]"
    assert texts(profile, ".costly b") == ["100%"]
    assert "AssertionError" in outcomes.inner_text() and "gm-race" in outcomes.inner_text()
    assert outcomes.locator(".order").count() > 0
    assert page.locator("body > h2").evaluate("h => getComputedStyle(h).borderBottomWidth") == "0px"


def test_all_text_is_escaped():
    finding = Finding(ATTACK, f"{ATTACK}\u202e\udcff", [Detail(ATTACK, [Location(NAME, 1)]), Detail(ATTACK)])
    text = whole_page.text_of(Results(ATTACK, ATTACK, True, True, findings=[Judged(finding, True, tests=[ATTACK])]))
    assert "<img" not in text and "</script" not in text and r"\xe2\x80\xae\xff" in text


def test_each_kind_of_check_is_explained():
    assert set(KINDS) <= MEANINGS.keys()


@pytest.mark.parametrize(
    ("size", "start", "end", "edges"),
    [
        (40, 8, 12, (0, 9)),
        (40, 36, 48, (0, 11)),
        (40, -8, -4, (-2, 9)),
        (4 << 20, 4000, 4004, (996, 1004)),
        (4 << 20, 4 << 20, (4 << 20) + 4, ((1 << 20) - 4, 1 << 20)),
        (4 << 20, 8 << 20, (8 << 20) + 4, ((1 << 20) - 4, 2 << 20)),
        (4 << 20, -404, -400, (-101, 3)),
    ],
)
def test_a_picture_shows_the_bytes_at_issue_beside_some_of_their_buffer(size, start, end, edges):
    view = buffers.view_of(BufferPicture("x", size, 4, [], Extent("wrong", start, end)))
    assert (view.first, view.last) == edges
    assert all(row.width > 0 and 0 <= row.left <= 100.001 - row.width for row in view.rows)
