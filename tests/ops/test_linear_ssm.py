import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from ssmcast.errors import InputError
from ssmcast.ops import (
    causal_convolution,
    discretize_bilinear,
    hippo_legs,
    random_ssm,
    ssm_kernel,
    ssm_recurrence,
)

sizes = st.integers(1, 5)


def discrete(n, p, q, seed=0, dtype=torch.float64):
    A, B, C = random_ssm(n, p, q, seed=seed, dtype=dtype)
    return *discretize_bilinear(A, B, 0.1), C


def noise(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


def test_matches_the_golden_system(golden):
    g = golden("dense_ssm")
    A, _ = hippo_legs(6)
    A_bar, B_bar = discretize_bilinear(A, g["B"], 1 / 20)
    kernel = ssm_kernel(A_bar, B_bar, g["C"], 20)
    results = [("hippo", A), ("A_bar", A_bar), ("B_bar", B_bar), ("kernel", kernel)]
    results += [("y", causal_convolution(g["u"], kernel, method)) for method in ("fft", "direct")]
    results += [("y", ssm_recurrence(A_bar, B_bar, g["C"], g["u"]))]
    for name, result in results:
        assert_close(result, g[name], rtol=0, atol=1e-5 * g[name].abs().max().item())


@given(n=sizes, p=sizes, q=sizes, l=st.integers(1, 70), seed=st.integers(0, 99))
def test_convolution_equals_recurrence(n, p, q, l, seed):
    system, u = discrete(n, p, q, seed), noise(2, l, p)
    for method in ("fft", "direct"):
        assert_close(causal_convolution(u, ssm_kernel(*system, l), method), ssm_recurrence(*system, u))


def test_convolution_equals_recurrence_over_4096_steps_in_float32():
    A, B = hippo_legs(32)
    system = (*discretize_bilinear(A, B, 1e-3), noise(2, 32, dtype=torch.float32))
    u = noise(2, 4096, 1, dtype=torch.float32)
    y = ssm_recurrence(*system, u)
    assert_close(
        causal_convolution(u, ssm_kernel(*system, 4096)), y, rtol=0, atol=1e-4 * y.abs().max().item()
    )


@given(l=st.integers(1, 40), lags=st.integers(1, 40))
def test_a_kernel_for_each_input_of_any_length(l, lags):
    u, kernel = noise(2, l, 3), noise(3, lags)
    expected = causal_convolution(u, torch.diag_embed(kernel.T).permute(1, 2, 0), "direct")
    for method in ("fft", "direct"):
        assert_close(causal_convolution(u, kernel, method), expected)


def test_the_recurrence_goes_on_from_its_state():
    system, u = discrete(4, 2, 3), noise(2, 30, 2)
    first, state = ssm_recurrence(*system, u[:, :11], return_state=True)
    rest = ssm_recurrence(*system, u[:, 11:], initial_state=state)
    assert_close(torch.cat([first, rest], dim=1), ssm_recurrence(*system, u))


def test_a_stack_of_steps_gives_a_stack_of_systems():
    A, B, C = random_ssm(3, 3, 2)
    steps = torch.tensor([0.01, 0.1, 1.0])
    one_by_one = [ssm_kernel(*discretize_bilinear(A, B, step), C, 9) for step in steps.tolist()]
    assert_close(ssm_kernel(*discretize_bilinear(A, B, steps), C, 9), torch.stack(one_by_one))


@given(n=st.integers(1, 40), seed=st.integers(0, 999))
def test_random_systems_are_stable_and_seeded(n, seed):
    before = torch.get_rng_state()
    A = random_ssm(n, seed=seed)[0]
    assert torch.linalg.eigvals(A).real.max() < -0.099
    assert torch.equal(A, random_ssm(n, seed=seed)[0])
    assert not torch.equal(A, random_ssm(n, seed=seed + 1)[0])
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: ssm_kernel(*s, 0), "at least 1"),
        (lambda s: causal_convolution(noise(2, 5, 3), ssm_kernel(*s, 5)), r"got \[2, 5, 3\]"),
        (lambda s: causal_convolution(noise(2, 5, 2), ssm_kernel(*s, 5), "ftt"), "Did you mean 'fft'"),
        (lambda s: ssm_recurrence(*s, noise(2, 0, 2)), "at least one step"),
        (lambda s: ssm_recurrence(*s, noise(2, 5, 2), initial_state=noise(1, 4)), r"shape \[2, 4\]"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(discrete(4, 2, 3))
