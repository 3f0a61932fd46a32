"""Devices, and the tensors and memory on them."""

import copy
import gc
import io
import os
import signal
import sys
import threading

import numpy as np
import pytest
import torch

import spmd_ascend
from spmd_ascend.bindings.handles import DevicePointer


def bytes_at(runtime, address, count):
    values = np.empty(count, np.uint8)
    runtime.aclrtMemcpy(values, DevicePointer(address, runtime))
    return values.tolist()


def test_data_ptr_is_an_address_in_gm(npu):
    x = torch.tensor([1, 2, 3, 4], dtype=torch.uint8).npu()
    torch.npu.synchronize()
    assert (x.is_npu, x.device, bytes_at(npu, x[1:].data_ptr(), 3)) == (True, torch.device("npu:0"), [2, 3, 4])


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.t(),
        lambda x: x[1:, ::2],
        lambda x: x.view(-1).unfold(0, 4, 2),
        lambda x: x.reshape(2, 12)[1],
        lambda x: x.view(torch.int32),
        lambda x: torch.view_as_real(torch.view_as_complex(x.view(4, 3, 2))),
        lambda x: x.new_empty(0).set_(x),
        lambda x: x.new_empty(0).set_(x.untyped_storage()),
        lambda x: x.new_empty(0).set_(x.untyped_storage(), 2, (2, 3), (1, 5)),
    ],
)
def test_a_view_shares_the_memory_and_has_the_cpus_layout(npu, view):
    host = torch.arange(24.0).view(4, 6)
    x = host.npu()
    ours, expected = view(x), view(host)
    assert (ours.stride(), ours.data_ptr() - x.data_ptr()) == (expected.stride(), expected.data_ptr() - host.data_ptr())
    assert torch.equal(ours.cpu(), expected)


def test_a_storage_keeps_its_values_as_it_grows(npu):
    x = torch.arange(4).npu()
    assert x.resize_(2, 100)[0, :4].tolist() == [0, 1, 2, 3]
    assert x.set_(x.untyped_storage(), 1, (500,))[:3].tolist() == [1, 2, 3]
    assert x.untyped_storage().resize_(8000).nbytes() == 8000 and x[:3].tolist() == [1, 2, 3]
    assert (x.set_().shape, x.is_npu, torch.npu.memory_allocated()) == ((0,), True, 0)


def test_the_statistics_follow_the_tensors(npu):
    free, total = torch.npu.mem_get_info()
    x = torch.empty(1 << 20, device="npu")
    assert torch.npu.memory_allocated() == torch.accelerator.memory_allocated() == 4 << 20
    assert torch.npu.memory_allocated(1) == 0 < free <= total == torch.npu.get_device_properties().total_memory
    del x
    assert (torch.npu.memory_allocated(), torch.npu.max_memory_allocated()) == (0, 4 << 20)
    assert torch.npu.memory_reserved() == torch.npu.memory_stats()["reserved_bytes.all.peak"] == 4 << 20
    torch.npu.empty_cache()
    torch.npu.reset_peak_memory_stats()
    assert set(torch.npu.memory_stats().values()) == {0}


def test_no_room_is_torchs_error(npu):
    with pytest.raises(torch.OutOfMemoryError, match="cannot allocate 1099511627776 bytes"):
        torch.empty(1 << 40, dtype=torch.uint8, device="npu")


def test_aclrt_calls_share_torchs_current_device(npu):
    with torch.npu.device("npu:2"):
        x = torch.empty(1, device="npu")
        assert (torch.npu.current_device(), npu.aclrtGetDevice()) == (2, 2)
        y = torch.empty(1, device="npu:5")
        assert npu.aclrtGetDevice() == 2
        seen = []
        thread = threading.Thread(target=lambda: seen.append(torch.empty(1, device="npu").device.index))
        thread.start()
        thread.join()
    homes = [npu.aclrtPointerGetAttributes(DevicePointer(one.data_ptr(), npu)).location.id for one in (x, y)]
    assert (homes, seen, torch.npu.current_device(), npu.aclrtGetDevice()) == ([2, 5], [0], 0, 0)


def test_a_device_that_is_not_there_is_named(npu):
    assert torch.npu.device_count() == torch.accelerator.device_count() == 8
    for use in (torch.npu.set_device, torch.npu.Stream, torch.ones(1).npu, lambda index: torch.Stream(f"npu:{index}")):
        with pytest.raises(RuntimeError, match=r"there is no device (npu:)?8"):
            use(8)
    with pytest.raises(ValueError, match="needs an npu device, and was given cpu"):
        torch.npu.synchronize("cpu")
    assert torch.npu.current_device() == 0


def test_the_chip_is_that_of_the_runtime(torch_npu):
    with spmd_ascend.Runtime(backend="local", workers=1, device="ascend910b") as runtime:
        assert (torch.npu.get_device_name(), torch.npu.get_soc_version()) == (runtime.aclrtGetSocName(), 220)


def test_a_tensor_belongs_to_its_runtime_and_a_pinned_one_outlives_it(torch_npu, npu_machine):
    from spmd_ascend.libraries import pinned_slots

    with npu_machine.runtime(None):
        x, pinned, event = torch.ones(4).npu(), torch.arange(4).pin_memory(), torch.npu.current_stream().record_event()
        assert pinned.is_pinned() and not torch.ones(1).is_pinned()
        with spmd_ascend.Runtime(backend="local", workers=1), pytest.raises(RuntimeError, match="another Runtime"):
            x.cpu()
    with npu_machine.runtime(None):
        for use in (x.cpu, lambda: x.resize_(100), lambda: x.record_stream(torch.npu.Stream())):
            with pytest.raises(RuntimeError, match="belongs to a Runtime that has been closed"):
                use()
        assert event.query() and pinned.npu().tolist() == [0, 1, 2, 3]
        address = pinned.data_ptr()
        del pinned
    assert not any(address in slot for slot in pinned_slots._taken)


def test_a_tensor_may_die_while_its_thread_holds_the_runtimes_lock(npu):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        cycle = [torch.empty(4, device="npu"), graph]
    cycle += [cycle, torch.npu.current_stream().record_event()]
    del cycle, graph
    with npu._locked() as host:
        gc.collect()
        assert (len(host.events._events), len(host.graphs._graphs)) == (1, 1)
    torch.npu.empty_cache()
    assert (len(host.events._events), len(host.graphs._graphs), torch.npu.memory_reserved()) == (0, 0, 0)


@pytest.mark.parametrize("callback", ["allocate", "release"])
def test_ctrl_c_in_a_callback_reaches_the_program(npu, callback):
    def interrupt(frame, event, _argument):
        if event == "call" and frame.f_code.co_name == callback:
            sys.setprofile(None)
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(interrupt)
        for _ in range(3):
            torch.empty(4, device="npu")
    assert torch.npu.memory_allocated() == 0


def test_tensors_are_saved_loaded_and_copied(npu):
    x = torch.arange(6.0).npu(1)
    torch.save({"whole": x, "part": x[2:]}, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()))
    on_cpu = torch.load(io.BytesIO(file.getvalue()), map_location="cpu")
    for other in (loaded["whole"], copy.deepcopy(x)):
        assert (other.device, other.tolist()) == (x.device, on_cpu["whole"].tolist()) == (x.device, [0, 1, 2, 3, 4, 5])
        assert other.data_ptr() != x.data_ptr()
    assert loaded["part"].data_ptr() == loaded["whole"].data_ptr() + 8


def test_a_module_trains_as_on_the_cpu(npu):
    torch.manual_seed(0)
    host = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
    device, x = copy.deepcopy(host).npu(), torch.rand(5, 3)
    for model, inputs in (host, x), (device, x.npu()):
        model(inputs).square().mean().backward()
        torch.optim.SGD(model.parameters(), lr=0.5).step()
    assert device[0].weight.is_npu
    torch.testing.assert_close(device.state_dict(), host.state_dict(), check_device=False)


def test_a_backward_pass_stays_on_its_thread(npu):
    x, threads = torch.ones(2).npu().requires_grad_(), []
    x.register_hook(lambda _gradient: threads.append(threading.get_ident()))
    (3 * x).sum().backward()
    assert (threads, x.grad.tolist()) == ([threading.get_ident()], [3, 3])


def test_a_gradient_crosses_devices(npu):
    x = torch.ones(2).npu().requires_grad_()
    ((3 * x.to("npu:1")).sum().to("npu:0") + x.sum()).backward()
    assert x.grad.tolist() == [4, 4]


def test_the_device_has_random_numbers_of_its_own(npu):
    torch.manual_seed(7)
    on_cpu, state = torch.get_rng_state(), torch.npu.get_rng_state()
    first, second = torch.rand(4, device="npu").tolist(), torch.rand(4, device="npu").tolist()
    assert torch.equal(on_cpu, torch.get_rng_state()) and second != first != torch.rand(4).tolist()
    torch.npu.set_rng_state(state)
    assert (torch.rand(4, device="npu").tolist(), torch.npu.initial_seed()) == (first, 7)
    own = torch.Generator("npu").manual_seed(7)
    assert torch.rand(4, device="npu", generator=own).tolist() == first
    assert torch.rand(4, device="npu", generator=copy.deepcopy(own)).tolist() == second


def test_autocast_chooses_each_operators_precision(npu):
    x = torch.ones(2, 2).npu().requires_grad_()
    with torch.npu.amp.autocast():
        product = x @ x
        results = [product, product + 1, product.softmax(0), product.pow(2), product.sum(), torch.atan2(product, x)]
    assert [one.dtype for one in results] == 2 * [torch.float16] + 4 * [torch.float32]
    with torch.autocast("npu", torch.bfloat16):
        assert torch.nn.functional.linear(x, x).dtype == torch.bfloat16
    results[4].backward()
    assert ((x @ x).dtype, x.grad.tolist()) == (torch.float32, [[4, 4], [4, 4]])
