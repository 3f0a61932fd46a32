"""What torch.autocast does on the npu.

The groups follow torch's documentation of autocast on a GPU. torch_npu's differ from them in a few operators.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

_KEY = "AutocastPrivateUse1"

_IN_LOW_PRECISION = """
    addbmm addmm addmv addr baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d.input
    conv_transpose3d.input convolution einsum gru_cell linalg_multi_dot linalg_vecdot linear lstm_cell matmul mm mv
    prelu rnn_relu_cell rnn_tanh_cell scaled_dot_product_attention
"""
_IN_FLOAT32 = """
    acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss cosine_similarity cumprod cumsum dist
    erfinv exp expm1 group_norm hinge_embedding_loss huber_loss kl_div l1_loss layer_norm linalg_vector_norm log log10
    log1p log2 log_softmax.int logsumexp margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nll_loss
    nll_loss2d pdist poisson_nll_loss pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor prod prod.dim_int reciprocal renorm
    rms_norm rsqrt sinh smooth_l1_loss soft_margin_loss softmax.int softplus sum sum.dim_IntList tan triplet_margin_loss
"""
_IN_THE_WIDEST = "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot"

_libraries: list[torch.library.Library] = []
"""A registration lasts as long as its Library."""


def _is_cast(value: object) -> bool:
    return (
        isinstance(value, torch.Tensor) and value.is_npu and value.is_floating_point() and value.dtype != torch.float64
    )


def _low_precision(_arguments: object) -> torch.dtype:
    return torch.get_autocast_dtype("npu")


def _float32(_arguments: object) -> torch.dtype:
    return torch.float32


def _widest(arguments: object) -> torch.dtype:
    has_float32 = any(_is_cast(value) and value.dtype == torch.float32 for value in tree_leaves(arguments))
    return torch.float32 if has_float32 else _low_precision(arguments)


def _run(name: str, choose_dtype: Callable[[object], torch.dtype], /, *arguments: Any, **keywords: Any) -> Any:
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    dtype = choose_dtype((arguments, keywords))
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, _KEY))):
        arguments, keywords = tree_map(lambda x: x.to(dtype) if _is_cast(x) else x, (arguments, keywords))
        return operator(*arguments, **keywords)


def register() -> None:
    every_operator, aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    _libraries.extend([every_operator, aten])
    every_operator.fallback(torch.library.fallthrough_kernel, _KEY)
    for names, choose_dtype in (_IN_LOW_PRECISION, _low_precision), (_IN_FLOAT32, _float32), (_IN_THE_WIDEST, _widest):
        for name in names.split():
            aten.impl(name, functools.partial(_run, name, choose_dtype), _KEY)
