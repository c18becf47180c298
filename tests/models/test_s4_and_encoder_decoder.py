import pytest
import torch
from torch.testing import assert_close

import ssmcast

VARIANTS = [("S4", {"kernel": "dplr"}), ("S4", {"kernel": "diag"}), ("MambaEncDec", {})]
each_model = pytest.mark.parametrize(("name", "keys"), VARIANTS)


def build(name, seq_len=12, pred_len=20, **keys):
    torch.manual_seed(0)
    sizes = {"enc_in": 3, "seq_len": seq_len, "pred_len": pred_len, "d_model": 7, "d_state": 4}
    return ssmcast.build_model(name, **sizes, **keys).eval()


@each_model
@pytest.mark.parametrize(("seq_len", "pred_len"), [(1, 1), (6, 6), (24, 96), (97, 1), (6000, 24)])
def test_any_window_and_horizon_with_or_without_marks(name, keys, seq_len, pred_len):
    model, x = build(name, seq_len, pred_len, c_out=2, **keys), torch.randn(2, seq_len, 3)
    assert model(x, None, None, None).shape == (2, pred_len, 2)
    model(x, torch.rand(2, seq_len, 4), None, torch.rand(2, 3 + pred_len, 4)).square().sum().backward()
    for parameter in model.parameters():
        assert parameter.grad.isfinite().all()


@each_model
def test_the_forecast_follows_the_level_and_scale_of_the_observed_values(name, keys):
    model, x, observed = build(name, **keys), torch.randn(2, 12, 3), torch.rand(2, 12, 3) > 0.3
    forecast = model(x, observed=observed)
    assert_close(model(50 + 10 * x, observed=observed), 50 + 10 * forecast, rtol=0, atol=1e-2)
    assert not torch.allclose(forecast, model(x))


def test_the_decoder_reads_the_marks_of_the_horizon_only():
    model, x, marks = build("MambaEncDec"), torch.randn(2, 12, 3), torch.rand(2, 25, 4)
    forecast = model(x, None, None, marks)
    assert torch.equal(forecast, model(x, None, None, marks[:, 5:]))
    assert not torch.allclose(forecast, model(x, None, None, marks[:, :20]))


@each_model
def test_exports_to_onnx_with_a_free_batch_size(name, keys):
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")

    def inputs(b):
        return {
            "x_enc": torch.randn(b, 12, 3),
            "x_mark_enc": torch.rand(b, 12, 4),
            "x_mark_dec": torch.rand(b, 20, 4),
        }

    model, example, other = build(name, e_layers=1, **keys), inputs(2), inputs(5)
    free_batch = {key: {0: torch.export.Dim.DYNAMIC} for key in example}
    program = torch.onnx.export(
        model, (), kwargs=example, dynamic_shapes=free_batch, dynamo=True, verbose=False
    )
    session = runtime.InferenceSession(program.model_proto.SerializeToString())
    (forecast,) = session.run(None, {entry.name: other[entry.name].numpy() for entry in session.get_inputs()})
    assert_close(torch.from_numpy(forecast), model(**other), rtol=0, atol=1e-4)
