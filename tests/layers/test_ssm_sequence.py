import pytest
import torch
from torch.testing import assert_close

from ssmcast.errors import InputError
from ssmcast.layers.SSMSequence import SSMSequenceDecoder, SSMSequenceEncoder


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("ssm_encoder", lambda: SSMSequenceEncoder(8, d_state=4, gate="add")),
        ("ssm_decoder", lambda: SSMSequenceDecoder(8, pred_len=9, d_state=4, gate="add")),
    ],
)
def test_matches_the_golden_file(golden, name, build):
    g, layer = golden(name), build()
    layer.load_state_dict({key.removeprefix("weights/"): g[key] for key in g if key.startswith("weights/")})
    assert_close(layer(g["x"]), g["y"], rtol=0, atol=1e-4 * g["y"].abs().max().item())


def test_the_encoder_goes_on_from_its_state():
    torch.manual_seed(0)
    encoder, x = SSMSequenceEncoder(6, 4), torch.randn(2, 12, 6)
    first, state = encoder(x[:, :5], return_state=True)
    assert_close(torch.cat([first, encoder(x[:, 5:], initial_state=state)], dim=1), encoder(x))


def test_a_step_input_changes_that_step_and_none_before_it():
    torch.manual_seed(0)
    decoder, x, steps = SSMSequenceDecoder(6, 10, 4), torch.randn(2, 6), torch.zeros(1, 10, 6)
    steps[:, 7] = torch.randn(6)
    change = (decoder(x, steps) - decoder(x)).abs().amax(dim=(0, 2))
    assert change[:7].max() < 1e-6
    assert change[7] > 0.01


def test_the_decoder_names_a_wrong_shape():
    with pytest.raises(InputError, match=r"steps \[b,10,6\]"):
        SSMSequenceDecoder(6, 10, 4)(torch.ones(2, 6), torch.ones(2, 9, 6))
