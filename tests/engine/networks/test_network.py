"""The real model against transformers, and a tiny one of the same family from a folder."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import skimage.data
from PIL import Image

from engine.errors import LookalikeError
from engine.methods import load_method
from engine.networks import SIDE, cpu
from engine.networks.checkpoint import Checkpoint
from indexer.building.methods import choose_methods

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SMALL = "facebook/dinov2-small"
PHOTOS = (skimage.data.astronaut(), skimage.data.chelsea())
SQUARES = np.stack([Image.fromarray(photo).resize((SIDE, SIDE)) for photo in PHOTOS])


def cosines(first, second):
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.sum(first * second, axis=-1) / lengths


def assert_agrees_with_transformers(checkpoint, registers):
    model = transformers.AutoModel.from_pretrained(checkpoint.model, attn_implementation="eager")
    values = (SQUARES / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        output = model(torch.tensor(values).float().permute(0, 3, 1, 2), output_attentions=True)
    states, attentions = output.last_hidden_state.numpy(), output.attentions[-1].numpy()
    for got, state, heads in zip(cpu.encode(checkpoint, SQUARES), states, attentions, strict=True):
        assert cosines(got.whole, state[0]) > 0.98
        assert cosines(got.patches, state[1 + registers :]).mean() > 0.98
        assert cosines(got.attention, heads[:, 0, 1 + registers :].mean(axis=0)) > 0.98


@pytest.fixture
def tiny(tmp_path):
    """Narrower than the real model, and with registers."""
    torch.manual_seed(0)
    config = transformers.Dinov2WithRegistersConfig(
        hidden_size=64, num_hidden_layers=1, num_attention_heads=2, patch_size=14, image_size=518
    )
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "tiny")
    return tmp_path / "tiny"


def test_eight_bits_agree_with_transformers():
    assert_agrees_with_transformers(Checkpoint.find(SMALL), registers=0)


def test_a_model_in_a_folder_is_converted_and_used(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    method = load_method("semantic", {"model": "tiny"}).pinned()
    assert method.model == str(tiny)
    assert_agrees_with_transformers(Checkpoint(method.model, method.revision), registers=4)
    meanings = method.describe(PHOTOS[1]).signature.features[:, :384]
    assert np.linalg.norm(meanings, axis=1) == pytest.approx(1, abs=0.05)


def test_two_models_or_revisions_are_never_mixed(tiny):
    recorded = choose_methods({}, [f"semantic:model={tiny}"])
    assert choose_methods(recorded, ["semantic", f"semantic:model={tiny}/"]) == recorded
    with pytest.raises(LookalikeError, match=f"made with model={tiny}.*forget --method semantic"):
        choose_methods(recorded, [f"semantic:model={SMALL}"])

    with open(tiny / "model.safetensors", "r+b") as weights:
        weights.seek(-1, os.SEEK_END)
        weights.write(b"\x01")
    with pytest.raises(LookalikeError, match="no longer revision"):
        choose_methods(recorded, [f"semantic:model={tiny}"])
    with pytest.raises(LookalikeError, match="no longer revision"):
        load_method("semantic", recorded["semantic"].parameters).describe(PHOTOS[1])


def test_a_folder_without_a_dinov2_model_is_refused(tiny):
    (tiny / "config.json").write_text(json.dumps({"model_type": "vit", "patch_size": 14}))
    with pytest.raises(LookalikeError, match="not a DINOv2 model"):
        Checkpoint.find(str(tiny))
    (tiny / "model.safetensors").unlink()
    with pytest.raises(LookalikeError, match=r"must hold config\.json and model\.safetensors"):
        Checkpoint.find(str(tiny))
    with pytest.raises(LookalikeError, match="no model folder"):
        Checkpoint.find(str(tiny / "absent"))


def test_without_the_extra_one_line_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(LookalikeError, match=r"pip install 'lookalike\[semantic\]'"):
        choose_methods({}, ["semantic"])


def test_the_hub_is_needed_only_for_the_first_download(tmp_path):
    expected = Checkpoint.find(SMALL).folder()
    script = f"from engine.networks.checkpoint import *; print(Checkpoint.find({SMALL!r}).folder())"
    with socket.socket() as deaf:  # bound but not listening, so it refuses at once
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "no_proxy": "127.0.0.1"}

        def run(**settings):
            environment = os.environ | hub | {"PYTHONPATH": os.pathsep.join(sys.path)} | settings
            command = [sys.executable, "-c", script]
            return subprocess.run(command, env=environment, capture_output=True, text=True)

        assert run().stdout.strip() == str(expected)
        last_line = run(HF_HUB_CACHE=str(tmp_path)).stderr.splitlines()[-1]
    assert f"LookalikeError: cannot download {SMALL}" in last_line
