import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from ssmcast.errors import InputError
from ssmcast.layers.S4 import S4Kernel, S4Layer
from ssmcast.ops import discretize_bilinear, hippo_legs, ssm_kernel
from ssmcast.ops.modal import hippo_modes

both_kernels = pytest.mark.parametrize("kernel", ["dplr", "diag"])


def assert_near(actual, expected, tolerance=1e-4):
    assert_close(actual.to(expected.dtype), expected, rtol=0, atol=tolerance * expected.abs().max().item())


def moved_layer(kernel, d=5, n=8):
    """A layer whose parameters have left their start, as after training."""
    torch.manual_seed(0)
    layer = S4Layer(d, n, kernel=kernel)
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter += 0.3 * torch.randn_like(parameter)
    return layer


@pytest.mark.parametrize(("n", "l"), [(2, 1), (6, 20), (64, 720)])
def test_the_dplr_kernel_starts_as_dense_hippo(n, l):
    torch.manual_seed(0)
    generator = S4Kernel(6, n)
    system = discretize_bilinear(*hippo_legs(n, torch.float64), generator.log_step[:, 0].double().exp())
    C = generator.C.double() @ hippo_modes(n)[1].T
    assert_near(generator(l), ssm_kernel(*system, C[:, None], l)[:, 0, 0])


def test_the_diagonal_kernel_is_a_sum_of_exponentials():
    generator = moved_layer("diag").kernel
    eigenvalue = torch.complex(-generator.log_decay.exp(), generator.frequency)
    B, C = (torch.complex(*x.chunk(2, dim=1)) for x in (generator.B, generator.C))
    exponent = eigenvalue * generator.log_step.exp()
    weight = C.conj() * B * exponent.expm1() / eigenvalue
    assert_near(
        generator(50), (weight[..., None] * (exponent[..., None] * torch.arange(50)).exp()).sum(1).real
    )


@both_kernels
@torch.no_grad()
def test_convolution_equals_recurrence_over_4096_steps(kernel):
    torch.manual_seed(0)
    layer, x = S4Layer(8, 64, kernel=kernel), torch.randn(1, 4096, 8)
    assert_near(layer(x), layer(x, return_state=True)[0])


@both_kernels
@given(b=st.integers(1, 3), l=st.integers(1, 40), d=st.integers(1, 35), modes=st.integers(1, 5))
def test_both_modes_have_the_same_gradients(kernel, b, l, d, modes):
    layer = moved_layer(kernel, d, 2 * modes)
    x, weight = torch.randn(b, l, d, requires_grad=True), torch.randn(b, l, d)

    def gradients(y):
        return torch.autograd.grad((y * weight).sum(), [x, *layer.parameters()])

    convolved = gradients(layer(x))
    recurred = gradients(layer.double()(x.double(), return_state=True)[0])
    for actual, expected in zip(convolved, recurred, strict=True):
        assert_near(actual, expected, 1e-3)


@both_kernels
@pytest.mark.parametrize("chunk", [64, 1])
@torch.no_grad()
def test_chunks_and_single_steps_with_a_saved_state(kernel, chunk, tmp_path):
    layer, x = moved_layer(kernel), torch.randn(2, 256, 5)
    outputs, state = [], None
    for start in range(0, 256, chunk):
        if start == 128:
            torch.save(state, tmp_path / "state.pt")
            state = torch.load(tmp_path / "state.pt")
        y, state = layer(x[:, start : start + chunk], initial_state=state, return_state=True)
        outputs.append(y)
    assert state.shape == (2, 5, 8)
    assert_near(torch.cat(outputs, dim=1), layer(x))


@both_kernels
def test_any_parameters_give_a_stable_system(kernel):
    system = moved_layer(kernel).double().kernel.system()
    state = torch.randn(20, 5, 8, dtype=torch.float64)
    assert (system.advance(state).norm(dim=-1) < state.norm(dim=-1)).all()


@both_kernels
def test_half_precision_keeps_the_kernel_in_float32(kernel):
    layer, x = moved_layer(kernel), torch.randn(2, 300, 5)
    expected, response = layer(x), layer.kernel(300)
    with torch.autocast("cpu", torch.bfloat16):
        assert_near(layer.kernel(300), response)
        assert_near(layer(x), expected, 0.03)
    assert layer.bfloat16()(x.bfloat16()).dtype == torch.bfloat16


def test_time_scales_follow_the_step():
    assert_close(S4Kernel(3, 4, "diag", (0.01, 0.01)).time_scales(), torch.full((3, 2), 200.0))
    # HiPPO's decay rates are 1 to n, and a change of basis keeps their sum.
    rates = 1 / S4Kernel(1, 8, "dplr", (1.0, 1.0)).time_scales()
    assert 2 * rates.sum().item() == pytest.approx(36)


def test_state_parameters_are_all_but_the_readout():
    assert set(S4Kernel(2, 4).state_parameters) == {"log_step", "log_decay", "frequency", "coupling", "B"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: S4Layer(4, 7), "must be even"),
        (lambda: S4Layer(4, kernel="diagonal"), "Did you mean 'diag'"),
        (lambda: S4Layer(4, 2)(torch.ones(1, 3, 5)), r"Expected \[b,l,4\]"),
        (lambda: S4Layer(4, 2)(torch.ones(2, 3, 4), initial_state=torch.ones(1, 4, 2)), r"shape \[2, 4, 2\]"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@both_kernels
def test_the_kernels_on_several_threads_match_the_torch_forms(kernel, three_threads):
    layer, x = moved_layer(kernel, 70, 32), torch.randn(7, 70, 330).mT.requires_grad_()

    def results():
        y = layer(x.to(layer.D.dtype))
        return y, *torch.autograd.grad(y.square().sum(), [x, *layer.parameters()])

    found = results()
    layer.double()
    for actual, expected in zip(found, results(), strict=True):
        assert_near(actual, expected)


def test_second_derivatives_and_transforms_go_through_torch():
    layer, x = moved_layer("dplr"), torch.randn(2, 9, 5, requires_grad=True)
    direction = torch.randn_like(x)
    (slope,) = torch.autograd.grad(layer(x).square().sum(), x, create_graph=True)
    _, expected = torch.func.jvp(torch.func.grad(lambda x: layer(x).square().sum()), (x,), (direction,))
    assert_near(torch.autograd.grad(slope, x, direction)[0], expected)


def test_a_sequence_that_is_not_finite_leaves_the_others_alone():
    layer, x = moved_layer("dplr"), torch.randn(3, 20, 5)
    expected = layer(x)
    x[0, 4] = torch.nan
    assert torch.equal(layer(x)[1:], expected[1:])
    assert layer(x)[0, 4:].isnan().all()


def test_an_empty_batch():
    assert moved_layer("dplr")(torch.ones(0, 9, 5)).shape == (0, 9, 5)
