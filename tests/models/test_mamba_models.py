import pytest
import torch
from torch.nn import functional as F

from ssmcast import InputError, build_model


def assert_agree(found, expected):
    assert (found - expected).abs().max() <= 1e-4 * expected.abs().max()


@pytest.mark.parametrize("backend", ["loop", "parallel", "numba"])
def test_mamba_simple_matches_the_golden_file(golden, backend):
    data = golden("mamba_simple")
    model = build_model(
        "MambaSimple", enc_in=3, seq_len=24, pred_len=12, d_model=20, d_state=6, backend=backend
    )
    model.load_state_dict({key.removeprefix("weights/"): data[key] for key in data if "weights/" in key})
    y = model.eval()(data["x_enc"], data["x_mark_enc"], None, None)
    F.mse_loss(y, data["target"]).backward()
    assert_agree(y, data["y"])
    assert_agree(model(data["x_enc"], None, None, None), data["y_without_marks"])
    for name, parameter in model.named_parameters():
        assert_agree(parameter.grad, data[f"grads/{name}"])


def test_the_preset_has_the_references_size():
    assert sum(p.numel() for p in build_model("MambaSimple", enc_in=7).parameters()) == 237_440


@pytest.mark.parametrize("name", ["MambaSimple", "Mamba"])
@pytest.mark.parametrize(("seq_len", "pred_len"), [(6, 6), (24, 96), (97, 1), (6000, 24)])
def test_any_window_horizon_and_width(name, seq_len, pred_len):
    model = build_model(name, enc_in=3, c_out=1, seq_len=seq_len, pred_len=pred_len, d_model=7)
    x = torch.randn(2, seq_len, 3) + torch.tensor([0.0, 0.0, 1000.0])
    y = model(x, torch.zeros(2, seq_len, 4), None, None)
    assert y.shape == (2, pred_len, 1)
    assert (y - 1000).abs().max() < 20


def test_the_tail_head_refuses_a_horizon_beyond_the_window():
    with pytest.raises(InputError, match="head=linear"):
        build_model("MambaSimple", enc_in=1, seq_len=24, pred_len=96, head="tail")


def test_mamba_starts_with_the_papers_steps():
    step = build_model("Mamba", enc_in=1).mamba.dt_proj
    delta = F.softplus(step.bias)
    assert 0.00099 < delta.min() < 0.002 and 0.05 < delta.max() < 0.101
    assert 0.9 * 8**-0.5 < step.weight.abs().max() <= 8**-0.5


def test_exports_with_a_free_batch_size():
    model = build_model("MambaSimple", enc_in=2, seq_len=11, pred_len=5, d_model=8, e_layers=1).eval()
    program = torch.export.export(
        model, (torch.randn(2, 11, 2),), dynamic_shapes=[{0: torch.export.Dim("b")}]
    )
    x = torch.randn(5, 11, 2)
    assert_agree(program.module()(x), model(x))
