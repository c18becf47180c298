"""`ssmcast.mamba_ssm` against transformers' plain implementations, and against its definitions."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode
from transformers import Mamba2Config, MambaConfig
from transformers.models.mamba.modeling_mamba import MambaMixer, mamba_selective_scan
from transformers.models.mamba2.modeling_mamba2 import Mamba2Mixer, mamba2_chunk_scan

from ssmcast import InputError
from ssmcast.mamba_ssm import Mamba, Mamba2, mamba_inner_fn, selective_scan_fn
from ssmcast.mamba_ssm.modules import block, mamba_simple
from ssmcast.mamba_ssm.ops.triton.layernorm import RMSNorm, layer_norm_fn
from ssmcast.mamba_ssm.ops.triton.ssd_combined import (
    mamba_chunk_scan_combined,
    mamba_split_conv1d_scan_combined,
)
from ssmcast.mamba_ssm.utils.generation import InferenceParams

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def results(outputs, leaves):
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    loss = sum((y.cpu() * torch.arange(y.numel()).view(y.shape).cos()).sum() for y in outputs)
    return [x.cpu() for x in (*outputs, *torch.autograd.grad(loss, leaves))]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).abs().max() <= 1e-4 * theirs.abs().max()


def assert_same_block(ours, theirs, x, device):
    ours.D.data.normal_()
    theirs.load_state_dict(ours.state_dict())  # the same names and shapes
    names, x = sorted(ours.state_dict()), x.requires_grad_()
    found = results(ours.to(device)(x.to(device)), [x, *map(ours.get_parameter, names)])
    assert_same(found, results(theirs.eval()(x), [x, *map(theirs.get_parameter, names)]))


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("b", "l", "d", "n", "expand", "bias"),
    [(2, 30, 20, 6, 2, False), (3, 2, 8, 4, 1, True), (40, 1, 20, 128, 1, False), (40, 20, 1, 128, 1, True)],
)
def test_mamba_equals_transformers(b, l, d, n, expand, bias, device):
    sizes = {"hidden_size": d, "state_size": n, "expand": expand, "conv_kernel": 3}
    theirs = MambaMixer(MambaConfig(**sizes, use_bias=bias, use_conv_bias=not bias), 0)
    assert_same_block(
        Mamba(d, n, 3, expand, conv_bias=not bias, bias=bias), theirs, torch.randn(b, l, d), device
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", ["auto", "chunked", "loop"])
@pytest.mark.parametrize(
    ("l", "groups", "limit"), [(1, 1, (0.0, 9.0)), (30, 1, (0.0, 9.0)), (131, 2, (0.01, 0.05))]
)
def test_mamba2_equals_transformers(l, groups, limit, backend, device):
    ours = Mamba2(12, 5, headdim=4, ngroups=groups, dt_limit=limit, bias=groups > 1, conv_bias=groups == 1)
    ours.backend = backend
    ours.norm.weight.data.normal_()
    sizes = {"hidden_size": 12, "state_size": 5, "head_dim": 4, "num_heads": 6, "n_groups": groups}
    config = Mamba2Config(
        **sizes, chunk_size=16, time_step_limit=limit, use_bias=groups > 1, use_conv_bias=groups == 1
    )
    assert_same_block(ours, Mamba2Mixer(config, 0), torch.randn(2, l, 12), device)


@pytest.mark.parametrize("device", DEVICES)
def test_selective_scan_fn_equals_transformers(device):
    b, d, l, n = 2, 6, 40, 3
    inputs = leaves((b, d, l), (b, d, l), (d, n), (b, n, l), (b, n, l), d, (b, d, l), d)
    inputs[2].data.abs_().neg_()
    found = selective_scan_fn(*(x.to(device) for x in inputs), True, True)
    assert found[0].is_contiguous()  # callers take views of it
    assert_same(results(found, inputs), results(mamba_selective_scan(*inputs, True, True), inputs))


@pytest.mark.parametrize("B_shape", [(6, 3), (2, 3, 9), (2, 2, 3, 9)])
@pytest.mark.parametrize("C_shape", [(6, 3), (2, 2, 3, 9)])
def test_B_and_C_may_be_fixed_or_grouped(B_shape, C_shape):
    inputs = u, delta, A, B, C, D = leaves((2, 6, 9), (2, 6, 9), (6, 3), B_shape, C_shape, 6)

    def of_channel(x, c):
        return x[c, :, None].expand(2, 3, 9) if x.dim() == 2 else x if x.dim() == 3 else x[:, c // 3]

    def alone(c):
        one = slice(c, c + 1)
        selection = of_channel(B, c), of_channel(C, c)
        return mamba_selective_scan(
            u[:, one], delta[:, one], A[one], *selection, D[one], None, None, True, True
        )

    expected = tuple(torch.cat(parts, 1) for parts in zip(*map(alone, range(6)), strict=True))
    found = selective_scan_fn(*inputs, delta_softplus=True, return_last_state=True)
    assert_same(results(found, inputs), results(expected, inputs))


@pytest.mark.parametrize(("l", "n"), [(20, 3), (20, 70), (150, 70)])
def test_the_chunk_scan_equals_transformers_from_a_state_and_at_large_steps(l, n):
    inputs = x, dt, A, B, C, D, state = leaves(
        (2, l, 4, 3), (2, l, 4), 4, (2, l, 2, n), (2, l, 2, n), 4, (2, 4, 3, n)
    )
    A.data = -torch.tensor([0.01, 1, 5, 30])
    keys = {"D": D, "initial_states": state, "dt_softplus": True, "return_final_states": True}
    found, expected = (
        scan(x, dt, A, B, C, 8, **keys) for scan in (mamba_chunk_scan_combined, mamba2_chunk_scan)
    )
    assert_same(results(found, inputs), results(expected, inputs))


@pytest.mark.parametrize("keys", [{"rmsnorm": False}, {"norm_before_gate": True}])
def test_mamba2s_other_forms_follow_their_definitions(keys):
    ours, x = Mamba2(8, 3, headdim=4, d_ssm=12, D_has_hdim=True, **keys), torch.randn(2, 9, 8)
    ours.D.data.normal_()
    gate, value, z, xBC, dt = ours.in_proj(x).split([4, 4, 12, 18, 3], -1)
    u, B, C = F.silu(ours.conv1d(xBC.mT)[..., :9].mT).split([12, 3, 3], -1)
    selection = -ours.A_log.exp(), B[:, :, None], C[:, :, None]
    y = mamba2_chunk_scan(u.unflatten(2, (3, 4)), F.softplus(dt + ours.dt_bias), *selection, 4)
    y = y.flatten(2) + ours.D * u
    y = F.rms_norm(y, (12,), eps=1e-5) if keys.get("rmsnorm", True) else y
    expected = ours.out_proj(torch.cat([F.silu(gate) * value, y * F.silu(z)], -1))
    assert_same([ours(x), ours(x.flatten(0, 1), seqlen=9)], [expected, expected.flatten(0, 1)])
    assert ("norm.weight" in ours.state_dict()) == keys.get("rmsnorm", True)


def test_the_functions_of_whole_blocks_equal_the_blocks():
    one, two, x = Mamba(8, 3), Mamba2(8, 3, headdim=4), torch.randn(2, 9, 8)
    layers = one.conv1d.weight, one.conv1d.bias, one.x_proj.weight, one.dt_proj.weight, one.out_proj.weight
    first = mamba_inner_fn(
        one.in_proj(x).mT, *layers, None, -one.A_log.exp(), D=one.D, delta_bias=one.dt_proj.bias
    )
    weights = two.conv1d.weight[:, 0], two.conv1d.bias, two.dt_bias, -two.A_log.exp(), two.D
    keys = {"rmsnorm_weight": two.norm.weight, "rmsnorm_eps": 1e-5, "outproj_weight": two.out_proj.weight}
    second = mamba_split_conv1d_scan_combined(
        two.in_proj(x), *weights, 256, headdim=4, norm_before_gate=False, **keys
    )
    assert_same([first, second], [one(x), two(x)])


@pytest.mark.parametrize("kind", [Mamba, partial(Mamba2, headdim=4)])
@torch.no_grad()
def test_steps_from_inference_params_equal_the_whole_sequence(kind):
    ours, x, params = kind(8, 5, layer_idx=0), torch.randn(2, 12, 8), InferenceParams(12, 2)
    for _ in range(2):
        params.reset(12, 2)
        outputs = []
        for part in x.split([2, 1, 1, 8], dim=1):
            outputs.append(ours(part, inference_params=params))
            params.seqlen_offset += part.shape[1]
        assert_same([torch.cat(outputs, 1)], [ours(x)])
    assert params.key_value_memory_dict[0][0].shape == (2, ours.conv1d.in_channels, 4)


def test_blocks_start_as_in_mamba_ssm():
    one, two = Mamba(256, dt_min=1e-5, dt_scale=2.0), Mamba2(256, headdim=1, conv_init=0.01)
    for bias, low in (one.dt_proj.bias, 1e-4), (two.dt_bias, 1e-3):
        assert F.softplus(bias).min().item() == pytest.approx(low, rel=0.1)
        assert F.softplus(bias).max().item() == pytest.approx(0.1, rel=0.1)
    assert F.softplus(two.dt_bias).median().item() == pytest.approx(0.01, rel=0.3)
    assert one.dt_proj.weight.abs().max().item() == pytest.approx(2 / 16**0.5, rel=0.01)
    assert (Mamba(64, dt_init="constant").dt_proj.weight == 0.5).all()
    assert torch.allclose(one.A_log.exp(), torch.arange(1.0, 17))
    assert 1 <= two.A_log.exp().min() < 1.5 and 15.5 < two.A_log.exp().max() <= 16
    assert two.conv1d.weight.abs().max() <= 0.01
    assert one.A_log._no_weight_decay and two.D._no_weight_decay and one.dt_proj.bias._no_reinit


@pytest.mark.parametrize("kind", [Mamba, partial(Mamba2, headdim=4)])
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
@pytest.mark.parametrize("n", [4, 70])
def test_other_dtypes_and_autocast(kind, dtype, n):
    ours, x = kind(8, n, dtype=dtype), torch.randn(2, 5, 8)
    y = ours(x.to(dtype))
    assert y.dtype == dtype
    exact = ours.float()(x)
    with torch.autocast("cpu"):
        mixed = ours(x)
    assert max((y - exact).abs().max(), (mixed - exact).abs().max()) < 0.05 * exact.abs().max()


def test_residual_blocks_and_norms():
    x, residual = torch.randn(2, 2, 5, 8)
    old = mamba_simple.Block(8, Mamba, norm_cls=RMSNorm, fused_add_norm=True)
    y, total = old(x, residual)
    assert_same([y, total], [old.mixer(F.rms_norm(x + residual, (8,), eps=1e-5)), x + residual])
    new = block.Block(8, Mamba, lambda d: nn.Linear(d, d))
    y, total = new(x)
    assert_same([y, total], [new.mlp(new.norm2(total)), x + new.mixer(new.norm(x))])
    weight, bias = torch.randn(2, 8)
    found = layer_norm_fn(x, weight, bias, residual=residual, prenorm=True)
    assert_same(found, [F.layer_norm(x + residual, (8,), weight, bias, 1e-6), x + residual])


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (partial(Mamba, 64, 128), (64, 1, 64)),
        (partial(Mamba, 1, 128, expand=1), (40, 20, 1)),
        (partial(Mamba2, 64, 8), (4, 40, 64)),
    ],
)
def test_flops_are_those_of_the_plain_form(make, shape, monkeypatch):
    ours, x = make(), torch.randn(shape)

    def count():
        with FlopCounterMode(display=False) as counter:
            ours(x).sum().backward()
        return counter.get_total_flops()

    with_kernels = count()
    monkeypatch.setenv("SSMCAST_KERNELS", "off")
    projections = ours.in_proj.weight.numel() + ours.out_proj.weight.numel()
    assert with_kernels == count() > 4 * shape[0] * shape[1] * projections


def test_what_is_not_supported_is_refused_by_name():
    x, u = torch.randn(1, 3, 32), torch.randn(1, 2, 3)
    for named, call in {
        "process_group": lambda: Mamba2(32, process_group=object()),
        "seq_idx": lambda: Mamba2(32)(x, seq_idx=torch.zeros(1, 3)),
        "cu_seqlens": lambda: Mamba2(32)(x, cu_seqlens=torch.zeros(2)),
        "headdim": lambda: Mamba2(20),
        "dt_init": lambda: Mamba(8, dt_init="zero"),
        "layer_idx": lambda: Mamba(32)(x, InferenceParams(3, 1)),
        "complex A": lambda: selective_scan_fn(u, u, torch.ones(2, 2, dtype=torch.cfloat), u, u),
        "B must be": lambda: selective_scan_fn(u, u, torch.ones(2, 2), u.mT, u),
        "rowscale": lambda: layer_norm_fn(u, u[0, 0], None, rowscale=u),
    }.items():
        with pytest.raises(InputError, match=named):
            call()
