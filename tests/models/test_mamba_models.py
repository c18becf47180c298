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


def test_smamba_informs_each_channel_by_the_others_in_both_directions():
    torch.manual_seed(0)
    model = build_model("SMamba", enc_in=5, seq_len=12, pred_len=4, d_model=16, d_ff=16, e_layers=1).eval()
    x, marks = torch.randn(1, 12, 5, requires_grad=True), torch.randn(1, 12, 4)

    def heard_by_the_middle():
        return torch.autograd.grad(model(x, marks)[..., 2].sum(), x)[0].ne(0).any(1)[0].tolist()

    assert heard_by_the_middle() == [True] * 5
    model.layers[0].back.out_proj.weight.data.zero_()
    assert heard_by_the_middle() == [True, True, True, False, False]


def test_smamba_forecasts_the_last_channels_with_weights_for_any_number_of_them():
    sizes = {"seq_len": 12, "pred_len": 4, "d_model": 16, "d_ff": 16}
    every, last = build_model("SMamba", enc_in=5, **sizes), build_model("SMamba", enc_in=3, c_out=1, **sizes)
    last.load_state_dict(every.state_dict())
    x, marks = torch.randn(2, 12, 5), torch.randn(2, 12, 4)
    assert_agree(last.eval()(x, marks), every.eval()(x, marks)[..., -1:])


def test_mamba2_forecasts_alike_by_chunks_and_by_the_scan():
    sizes = {"enc_in": 3, "seq_len": 150, "pred_len": 4, "d_model": 8, "headdim": 4, "ngroups": 2}
    chunked, scanned = (build_model("Mamba2", backend=name, **sizes) for name in ("chunked", "numba"))
    scanned.load_state_dict(chunked.state_dict())
    x = torch.randn(2, 150, 3)
    assert_agree(chunked(x), scanned(x))
