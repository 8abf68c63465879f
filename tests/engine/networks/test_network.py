"""The converted graphs against transformers, on tiny random checkpoints of each family."""

import io
import json
import os

import numpy as np
import pytest
import sentencepiece
import skimage.data

from engine.errors import LookalikeError
from engine.features.tokens import squeezed, unit
from engine.methods import load_method
from engine.networks.dinov2 import SIDE
from indexer.building.methods import choose_methods

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

PHOTO = skimage.data.chelsea()
SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture(params=[("cpu:0", 0.99999), ("cpu", 0.99)], ids=["float32", "8 bits"])
def agree(request, monkeypatch):
    """`cpu:0` takes the path of a GPU, on the one provider that every machine has."""
    device, least = request.param
    monkeypatch.setenv("LOOKALIKE_DEVICE", device)
    return lambda ours, theirs: np.sum(unit(ours) * unit(np.asarray(theirs)), axis=-1).min() > least


def saved(config, folder, dtype=torch.float32):
    """With no weight left at 0 or 1, where leaving it out would go unnoticed."""
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config, attn_implementation="eager").eval()
    for weight in model.requires_grad_(False).parameters():
        weight += torch.randn_like(weight) * (0.3 if weight.squeeze().ndim < 2 else 0.05)
    model.to(dtype).save_pretrained(folder)
    return model.float()


def prepared(name, folder):
    method = load_method(name, {"model": str(folder)}).pinned()
    method.prepare()
    return method


def as_input(side, mean, deviation):
    values = (squeezed(PHOTO, side) / 255 - mean) / deviation
    return torch.tensor(values).float().permute(2, 0, 1)[None]


@pytest.fixture
def tiny(tmp_path):
    saved(transformers.Dinov2Config(**SIZES, patch_size=14), tmp_path / "tiny")
    return tmp_path / "tiny"


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("Dinov2Config", {"use_swiglu_ffn": True}), ("Dinov2WithRegistersConfig", {})],
)
def test_dinov2_agrees_with_transformers(tmp_path, agree, kind, settings):
    config = getattr(transformers, kind)(**SIZES, **settings, patch_size=14, image_size=518)
    model = saved(config, tmp_path / "model")
    pixels = as_input(SIDE, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    expected = model(pixels, output_attentions=True)
    got = prepared("semantic", tmp_path / "model").network.see(PHOTO)
    first = 1 + getattr(config, "num_register_tokens", 0)
    assert agree(got.whole, expected.last_hidden_state[0, 0])
    assert agree(got.patches, expected.last_hidden_state[0, first:])
    assert agree(got.attention, expected.attentions[-1][0, :, 0, first:].mean(axis=0))


@pytest.mark.parametrize(
    ("tokenizer", "cleaned", "padding", "dtype"),
    [
        ("tokenizer.model", "a cat, asleep", 0, "bfloat16"),
        ("spiece.model", "a cat asleep", 1, "float32"),
    ],
)
def test_siglip_agrees_with_transformers(tmp_path, agree, tokenizer, cleaned, padding, dtype):
    sizes = SIZES | {"intermediate_size": 96}
    config = transformers.SiglipConfig(
        text_config=sizes | {"vocab_size": 32, "max_position_embeddings": 16},
        vision_config=sizes | {"image_size": 60, "patch_size": 14},  # 4 pixels are left over
    )
    model = saved(config, tmp_path / "model", getattr(torch, dtype))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a cat, asleep on the mat"]),
        model_writer=(pieces := io.BytesIO()),
        model_type="char",
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
    )
    (tmp_path / "model" / tokenizer).write_bytes(pieces.getvalue())
    method = prepared("words", tmp_path / "model")
    network = method.network

    expected = model.vision_model(as_input(60, 0.5, 0.5))
    patches = network.see(PHOTO)
    assert agree(patches.tokens, expected.last_hidden_state[0])
    region, whole = network.pool(patches, np.eye(16, dtype=np.float32)[[5]])
    assert agree(whole, expected.pooler_output[0])
    assert agree(region, model.vision_model.head(expected.last_hidden_state[:, [5]])[0])

    ids = sentencepiece.SentencePieceProcessor(model_proto=pieces.getvalue()).encode(cleaned)
    assert network.tokenize(" A  cat,\nasleep") == ids
    padded = torch.tensor([[*ids, 1, *[padding] * 16][:16]])
    assert agree(network.read(ids), model.text_model(padded).pooler_output[0])
    assert len(network.tokenize("cat " * 99)) == 15
    assert len(method.describe(PHOTO).signature.masses) == 16 + 1  # no more regions than patches


def test_the_cpu_takes_over_from_a_gpu_that_fails(tiny, monkeypatch, caplog):
    monkeypatch.setenv("LOOKALIKE_DEVICE", "cuda:99")
    method = prepared("semantic", tiny)
    assert method.network.quantised
    assert "the GPU failed" in caplog.text
    assert len(method.describe(PHOTO).signature.masses) == 15


def test_two_models_or_revisions_are_never_mixed(tiny):
    recorded = choose_methods({}, [f"semantic:model={tiny}"])
    assert choose_methods(recorded, ["semantic", f"semantic:model={tiny}/"]) == recorded
    saved(transformers.Dinov2Config(**SIZES, patch_size=14), other := tiny.with_name("other"))
    with pytest.raises(LookalikeError, match=f"made with model={tiny}.*forget --method semantic"):
        choose_methods(recorded, [f"semantic:model={other}"])

    with open(tiny / "model.safetensors", "r+b") as weights:
        weights.seek(-1, os.SEEK_END)
        weights.write(b"\x01")
    with pytest.raises(LookalikeError, match="no longer revision"):
        choose_methods(recorded, [f"semantic:model={tiny}"])
    with pytest.raises(LookalikeError, match="no longer revision"):
        load_method("semantic", recorded["semantic"].parameters).describe(PHOTO)


def test_a_folder_without_a_usable_model_is_refused(tiny, tmp_path):
    with pytest.raises(LookalikeError, match="not a SigLIP model"):
        prepared("words", tiny)
    config = json.loads((tiny / "config.json").read_text())
    (tiny / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(LookalikeError, match=r"cannot convert .*encoder\.layer\.2"):
        prepared("semantic", tiny)
    assert [path.suffix for path in (tmp_path / "cache" / "models").iterdir()] == [".lock"]
    (tiny / "config.json").write_text(json.dumps(config | {"model_type": "vit"}))
    with pytest.raises(LookalikeError, match="not a DINOv2 model"):
        prepared("semantic", tiny)
    (tiny / "model.safetensors").unlink()
    with pytest.raises(LookalikeError, match=r"cannot read .*model\.safetensors"):
        prepared("semantic", tiny)
    with pytest.raises(LookalikeError, match="no model folder"):
        prepared("semantic", tiny / "absent")
