import pytest
import safetensors.torch
import torch

from pc_perception.models.catalogue import load_model
from pc_perception.models.model_file import save_model


def test_a_model_survives_saving(tmp_path):
    model = load_model("indoor")
    save_model(model, tmp_path / "mine.safetensors")
    again = load_model(tmp_path / "mine.safetensors")
    assert again.card == model.card
    torch.testing.assert_close(
        again.network.state_dict(), model.network.state_dict(), rtol=0, atol=0
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "must be one of .*indoor, .*or the path"),
        (b"not a model", "not a usable model file"),
        (safetensors.torch.save({"a": torch.ones(1)}), "no pc_perception metadata"),
        (safetensors.torch.save({"a": torch.ones(1)}, {"format_version": "9"}), "upgrade"),
    ],
    ids=["absent", "garbage", "foreign", "newer"],
)
def test_another_file_is_refused_with_its_cause(content, cause, tmp_path):
    if content:
        (tmp_path / "model").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        load_model(tmp_path / "model")


def test_k_follows_n_unless_it_is_set(segmenter):
    sizes = segmenter.card.sizes
    assert sizes(None, None) == (4096, 16)
    assert [sizes(n, None)[1] for n in (256, 3072, 8192, 65536)] == [10, 12, 32, 64]
    assert sizes(8192, 7) == (8192, 7)
