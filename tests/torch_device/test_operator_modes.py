"""torch's own operators in graphs, under seeds, and on a cluster."""

import pytest
import torch
from torch.nn import functional

import spmd_ascend


@pytest.fixture(scope="module")
def twice(torch_npu):
    source = "__global__ void twice(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }"
    return spmd_ascend.compile(source=source).twice[1, 8]


def captured(work):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        result = work()
    return graph, result


def test_a_replay_computes_with_the_memory_of_its_moment(npu, twice):
    def step(x, total, index, double):
        doubled = torch.empty_like(x)
        double(x + torch.arange(8, device=x.device), doubled)
        total[::2] += functional.layer_norm(doubled, [8])[index]
        return doubled.view(2, 4).t().half().max(0), 100 // (index + 1), torch.add(x, 1, out=x.new_empty(0))

    on_cpu = torch.zeros(8), torch.zeros(8), torch.zeros(4, dtype=torch.long)
    x, total, index = (tensor.npu() for tensor in on_cpu)
    graph, result = captured(lambda: step(x, total, index, twice))
    assert not total.any()
    generator = torch.Generator().manual_seed(0)
    for _ in range(3):
        x.copy_(on_cpu[0].normal_(generator=generator))
        index.copy_(on_cpu[2].random_(8, generator=generator))
        graph.replay()
        wanted = step(*on_cpu, lambda source, target: target.copy_(2 * source))
        torch.testing.assert_close((result, total), (wanted, on_cpu[1]), rtol=0, atol=0, check_device=False)


def test_each_replay_draws_new_numbers_and_a_seed_repeats_them(npu):
    def draws():
        torch.manual_seed(0)
        graph, noise = captured(lambda: functional.dropout(torch.rand(64, device="npu")))
        return [(graph.replay(), noise.tolist())[1] for _ in range(2)]

    first, second = draws()
    assert first != second and draws() == [first, second]


@pytest.mark.parametrize(
    "for_the_host", [torch.Tensor.cpu, torch.nonzero, lambda x: x.sum().item(), lambda x: x.copy_(torch.ones(8))]
)
def test_a_capture_refuses_what_needs_the_host(npu, for_the_host):
    x = torch.ones(8, device="npu")
    with pytest.raises(spmd_ascend.AclError) as raised:
        captured(lambda: for_the_host(x))
    assert raised.value.code == 107027


def test_a_replay_races_only_on_the_elements_that_it_chooses(npu):
    x, index, side = torch.ones(8, device="npu"), torch.tensor([0]).npu(), torch.npu.Stream()
    graph, _ = captured(lambda: x[index])

    def replay_beside_a_store():
        with torch.npu.stream(side):
            x[5].zero_()
        graph.replay()
        torch.npu.synchronize()

    replay_beside_a_store()
    index.fill_(5)
    with pytest.raises(spmd_ascend.AclError, match=r"stream-race.*Tensor\.__getitem__"):
        replay_beside_a_store()


def test_a_replay_follows_unwritten_values(npu):
    x = torch.empty(8, device="npu")
    graph, total = captured(x.sum)
    graph.replay()
    with pytest.raises(spmd_ascend.AclError, match="uninitialized"):
        total.item()
    x.fill_(1)
    graph.replay()
    assert total.item() == 8


def test_the_error_of_a_replay_reaches_the_next_wait(npu):
    x, index = torch.ones(8, device="npu"), torch.tensor([8]).npu()
    graph, _ = captured(lambda: x[index])
    graph.replay()
    with pytest.raises(spmd_ascend.AclError, match="index 8 is out of bounds"):
        torch.npu.synchronize()


@pytest.mark.parametrize("fetch", [lambda y: y[::2].cpu(), lambda y: y.sum().item()])
def test_stress_sees_what_an_operator_has_read_too_soon(twice, fetch):
    def outcomes(waits):
        def program(_runtime):
            x, y, side = torch.ones(8, device="npu"), torch.zeros(8, device="npu"), torch.npu.Stream()
            side.wait_stream(torch.npu.current_stream())
            with torch.npu.stream(side):
                twice(x, y)
            if waits:
                torch.npu.current_stream().wait_stream(side)
            fetch(y + 1)
            torch.npu.synchronize()

        return spmd_ascend.stress(program, 8, backend="local", workers=1)

    assert len(outcomes(waits=True)) == 1
    racy = outcomes(waits=False)
    assert len(racy) > 1 and "stream-race" in {finding.kind for outcome in racy for finding in outcome.findings}


def test_on_a_cluster(twice):
    with spmd_ascend.Runtime(nodes=2, workers=2, check=True, timeout=120):
        x, y = torch.arange(8.0).npu(), torch.empty(16, device="npu")
        twice(x + 1, y)
        y[1:8:2].add_(y[0:8:2])
        y[[8, 10]] = x[:2]
        graph, doubled = captured(lambda: y[:9] * 2)
        graph.replay()
        assert doubled.tolist() == [4, 12, 12, 28, 20, 44, 28, 60, 0]
        with pytest.raises(spmd_ascend.AclError, match="uninitialized"):
            y[8:11].sum().item()
