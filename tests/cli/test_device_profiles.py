import dataclasses

import pytest
from programs import ROOT, run

from spmd_ascend import device_profiles


def test_the_built_in_profiles():
    atlas, older = device_profiles.load("ascend950"), device_profiles.load("ascend910b")
    assert (atlas.cores, atlas.ub_bytes - atlas.ub_reserved_bytes, atlas.simt) == (64, 248 * 1024, True)
    assert (older.cores, older.ub_bytes - older.ub_reserved_bytes, older.simt) == (48, 184 * 1024 - 256, False)


def test_a_copy_as_windows_saves_it(tmp_path):
    text = (ROOT / "configs/ascend950.toml").read_text().replace("cores = 64", "cores = 8")
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert device_profiles.load(tmp_path / "mine.toml") == dataclasses.replace(
        device_profiles.load("ascend950"), name="mine", cores=8
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("core = 8", "unknown key 'core': did you mean cores?"),
        ("cores = 0", "cores is 0, and must be 1 to 1024"),
        ("cores = '8'", "must be a whole number"),
        ("cores = true", "must be a whole number"),
        ("simt = 1", "must be true or false"),
        ("arch = 1001", "must be one of 2201, 3002, 3510"),
        ("arch = 2201", "has no SIMT"),
        ("ub_bytes = 40960", "take 40960, and ub_bytes is only 40960"),
        ("ub_bytes = 100001", "multiple of 32"),
        ("format = 2", "reads format 1"),
        ("cores 8", "line 2"),
    ],
)
def test_a_bad_value_is_named(tmp_path, line, message):
    (tmp_path / "bad.toml").write_text(f'base = "ascend950"\n{line}')
    with pytest.raises(device_profiles.ProfileError) as caught:
        device_profiles.load(tmp_path / "bad.toml")
    assert message in str(caught.value) and "bad.toml" in str(caught.value)


def test_what_is_missing_is_named(tmp_path):
    (tmp_path / "short.toml").write_text("cores = 8")
    for device, message in (("short.toml", "it lacks soc, arch"), ("none.toml", "No such file")):
        with pytest.raises(device_profiles.ProfileError, match=message):
            device_profiles.load(tmp_path / device)
    with pytest.raises(device_profiles.ProfileError, match="use ascend310b, ascend910b, ascend950 or"):
        device_profiles.load("ascend310")


def test_a_profiles_numbers_take_effect(tmp_path):
    (tmp_path / "tiny.toml").write_text('base = "ascend950"\ncores = 3\ngm_bytes = 4096\nub_bytes = 65536')
    text = """
__global__ __mix__(0, 1) void meet() { SyncAll(); }
int main() {
    aclrtSetDevice(0);
    void* gm;
    printf("%lu", ASC_UB_SIZE);
    for (int i = 0; i < 3; ++i) printf(" %d", aclrtMalloc(&gm, 2048, ACL_MEM_MALLOC_HUGE_FIRST));
    for (int blocks : {3, 4}) { meet<<<blocks, 0>>>(); printf(" %d", aclrtSynchronizeDevice()); }
}"""
    result = run(tmp_path, "#include <initializer_list>" + text, "--device", "tiny.toml")
    assert result.stdout == "57344 0 0 207001 0 507034"
    assert "GM is exhausted: cannot allocate 2048 bytes (2 KiB); tiny has 4096 bytes" in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cores = " + "[" * 2000 + "]" * 2000, "nests over 16 deep"),
        ("cores = " + "{a = " * 20 + "1" + "}" * 20, "nests over 16 deep"),
        ("a." * 30_000 + "a = 1", "nests over 16 deep"),
        ("#" * 70_000, "over 64 KiB"),
        ("cores = " + "9" * 5000, "digits"),
        ("cores = 0x" + "f" * 5000, "digits"),
    ],
    ids=lambda value: value[:12],
)
def test_a_profile_past_the_limits(tmp_path, text, message):
    (tmp_path / "chip.toml").write_text(text)
    with pytest.raises(device_profiles.ProfileError, match=message):
        device_profiles.load(tmp_path / "chip.toml")
