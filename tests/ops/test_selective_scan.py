import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.autograd import forward_ad

from ssmcast import InputError
from ssmcast.ops import default_backend, selective_scan

BACKENDS = ["loop", "parallel", "numba"]
NAMES = ["u", "delta", "A", "B", "C", "D"]


def assert_agree(found, expected, tolerance=1e-4):
    for a, b in zip(found, expected, strict=True):
        assert a.shape == b.shape
        assert (a - b).abs().max() <= tolerance * b.abs().max() + 1e-30


def random_inputs(b, l, d, n, step=1.0):
    """u, delta, A, B, C, D and a state."""
    torch.manual_seed(0)
    u, delta, A = torch.randn(b, l, d), step * torch.rand(b, l, d), -n * torch.rand(d, n)
    return [u, delta, A, *torch.randn(2, b, l, n), torch.randn(d), torch.randn(b, d, n)]


def results(inputs, backend):
    """Both outputs and every gradient."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    outputs = selective_scan(*inputs[:6], initial_state=inputs[6], return_state=True, backend=backend)
    weights = [torch.arange(y.numel()).view(y.shape).cos().to(y.dtype) for y in outputs]
    return *outputs, *torch.autograd.grad(outputs, inputs, weights)


def oracle(inputs):
    return results([x.double() for x in inputs], "loop")


@pytest.mark.parametrize("backend", BACKENDS)
def test_matches_the_golden_file(golden, backend):
    data = golden("selective_scan")
    inputs = [data[name].requires_grad_() for name in NAMES]
    y = selective_scan(*inputs, backend=backend)
    gradients = torch.autograd.grad(y, inputs, data["grad_y"])
    assert_agree([y, *gradients], [data["y"], *(data[f"grad_{name}"] for name in NAMES)])


@pytest.mark.parametrize("backend", ["parallel", "numba"])
@given(
    b=st.integers(1, 9),
    l=st.integers(1, 70),
    d=st.integers(1, 70),
    n=st.integers(1, 17),
    step=st.sampled_from([1e-6, 1e-2, 1.0, 30.0]),
)
@example(b=1, l=2500, d=3, n=4, step=1e-3)
@example(b=1, l=2500, d=3, n=4, step=1.0)
@example(b=2, l=63, d=33, n=64, step=1.0)
def test_agrees_with_the_oracle(backend, b, l, d, n, step):
    inputs = random_inputs(b, l, d, n, step)
    assert_agree(results(inputs, backend), oracle(inputs))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_huge_step_forgets_the_past(backend):
    u, delta, A, B, C, _, _ = random_inputs(2, 9, 5, 3)
    y = selective_scan(u, delta + 1e12, A - 1, B, C, backend=backend)
    assert_agree([y], [1e12 * u * (B * C).sum(-1, keepdim=True)])


@pytest.mark.parametrize(("b", "d"), [(5, 70), (1, 96), (1, 97)])
def test_threads_share_out_sequences_or_channels(three_threads, b, d):
    inputs = random_inputs(b, 130, d, 32)
    found = results(inputs, "numba")
    assert_agree(found, oracle(inputs))
    assert all(map(torch.equal, found, results(inputs, "numba")))


def test_takes_any_strides():
    u, delta, A, B, C, D, state = random_inputs(3, 40, 19, 9)
    inputs = [
        u.permute(2, 0, 1).contiguous().permute(1, 2, 0),
        delta[:1, :, :1].expand_as(delta),
        A.T.contiguous().T,
        B.repeat_interleave(2, dim=2)[..., ::2],
        C[:1, :1].expand_as(C),
        D[:1].expand_as(D),
        state.mT.contiguous().mT,
    ]
    assert_agree(results(inputs, "numba"), oracle(inputs))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("spoilt", range(7))
def test_nan_reaches_what_depends_on_it_and_no_later_call(backend, spoilt):
    inputs = random_inputs(3, 11, 5, 3)
    clean = results(inputs, backend)
    bad = [x.clone() for x in inputs]
    bad[spoilt].view(-1)[4] = torch.nan
    y = results(bad, backend)[0]
    assert y.isnan().any()
    assert torch.equal(y.isnan(), oracle(bad)[0].isnan())
    assert all(map(torch.equal, clean, results(inputs, backend)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_returns_the_dtype_of_its_input_and_accumulates_in_float32(dtype):
    inputs = [x.to(dtype) for x in random_inputs(1, 500, 4, 2, step=1e-3)[:6]]
    y, state = selective_scan(*inputs, return_state=True)
    exact = selective_scan(*(x.double() for x in inputs), return_state=True, backend="loop")
    assert y.dtype == dtype
    assert_agree([state], exact[1:])


@pytest.mark.parametrize("shape", [(0, 4, 3, 2), (2, 0, 3, 2), (2, 4, 0, 2), (2, 4, 3, 0)])
def test_empty_axes(shape):
    *inputs, state = random_inputs(*shape)
    y, final = selective_scan(*inputs, initial_state=state, return_state=True)
    torch.testing.assert_close(y, inputs[0] * inputs[5])
    assert torch.equal(final, state)


def test_other_kinds_of_derivative_are_right():
    u, delta, *others, _ = random_inputs(2, 7, 3, 2)

    def derivatives(backend):
        def scan(x):
            return selective_scan(x, delta * x.sigmoid(), *others, backend=backend)

        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(scan(forward_ad.make_dual(u, delta))).tangent
        return (
            tangent,
            torch.func.jvp(scan, (u,), (delta,))[1],
            torch.func.vmap(torch.func.grad(lambda x: scan(x).sum()))(torch.stack([u, -u])),
            torch.autograd.functional.hvp(lambda x: scan(x).square().sum(), u, delta)[1],
            torch.autograd.functional.jacobian(scan, u, vectorize=True),
        )

    assert_agree(derivatives("numba"), derivatives("loop"))


def test_lazy_zeros_and_negations():
    u, *others, _ = random_inputs(2, 7, 3, 2)
    negated = torch.complex(u, u).conj().imag
    assert_agree([selective_scan(negated, *others)], [selective_scan(-u, *others)])
    selective_scan(u.requires_grad_(), *others).sgn().sum().backward()
    assert not u.grad.any()


def test_the_kernel_is_the_default_on_the_cpu():
    inputs = random_inputs(2, 30, 5, 4)
    assert default_backend("cpu") == "numba"
    assert all(map(torch.equal, results(inputs, "auto"), results(inputs, "numba")))


def test_says_what_is_wrong():
    u, delta, A, B, C, _, _ = random_inputs(2, 7, 3, 4)
    with pytest.raises(InputError, match=r"B must be \[2, 7, 4\].*not \[2, 4, 7\]"):
        selective_scan(u, delta, A, B.mT, C)
    with pytest.raises(InputError, match="u must be floating-point"):
        selective_scan(u.long(), delta, A, B, C)
    with pytest.raises(InputError, match="Did you mean 'numba'"):
        selective_scan(u, delta, A, B, C, backend="nunba")
    with pytest.raises(InputError, match="float64"):
        selective_scan(u.double(), delta, A, B, C, backend="numba")
