#!/usr/bin/env python3
"""Compares Clearhead with `transformers` on real models, which it downloads if need be.

    tests/real_models.py [--clearhead COMMAND] [--speed] [NAME ...]

For each: token ids, logits, 50 greedy tokens, and a model fine-tuned from it, opened again in
`transformers`. A model that we train from nothing is opened there too. `--speed` also times greedy
decoding in turn with `transformers`, and measures the memory that loading takes.
A model that classifies images is compared by its logits for one image.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from fixtures.models import TEXTS
from huggingface_hub import snapshot_download
from PIL import Image
from safetensors.torch import load_file
from tokenizers import Tokenizer, models
from transformers import (
    AutoModelForCausalLM,
    AutoModelForImageClassification,
    AutoTokenizer,
    ViTImageProcessorPil,
)

ROOT = Path(__file__).resolve().parent.parent
NAMES = [
    "distilbert/distilgpt2",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "EleutherAI/pythia-70m",
    "google/vit-base-patch16-224",
]
FAMILIES = "gpt_neox gemma gemma2 gemma3_text olmo2 cohere mistral deepseek_v3"
PROMPT = "The attention logits grew, and then the softmax"
TOKENS = 50


class Comparison:
    def __init__(self, command: str, scratch: Path) -> None:
        self.command, self.scratch, self.failed = command, scratch, False

    def ours(self, *words: object) -> dict:
        line = [self.command, *map(str, words), "--json"]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return json.loads(done.stdout)

    def report(self, what: str, passed: bool) -> None:
        print(f"  {'ok' if passed else 'FAILED':<7}{what}", flush=True)
        self.failed |= not passed

    def sample(self, folder: Path) -> dict:
        limits = ["--temperature", 0, "--max-tokens", TOKENS]
        return self.ours("sample", folder, "--prompt", PROMPT, *limits)

    def check_ids(self, folder: Path, encode) -> None:
        text = "".join(TEXTS) + "<|endoftext|> <|im_start|>" + " " * 3000 + "x" * 3000
        text += "".join(path.read_text() for path in sorted(ROOT.glob("nn/ops/*.cpp")))
        (self.scratch / "text").write_bytes(text.encode())
        ids = self.ours("tokenize", folder, "--file", self.scratch / "text")["ids"]
        self.report(f"the same {len(ids)} token ids", ids == encode(text))

    def check_logits(self, folder: Path):
        model, loading = AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
        )
        if hasattr(model, "set_experts_implementation"):
            model.set_experts_implementation("eager")  # the default takes no odd sizes
        self.report("no missing or unexpected weights", not any(loading.values()))
        dump = self.scratch / "dump.safetensors"
        ids = torch.tensor([self.ours("inspect", folder, "--text", PROMPT, "--dump", dump)["ids"]])
        with torch.no_grad():
            theirs = model(ids).logits[0]
        error = ((load_file(dump)["logits"] - theirs).abs().max() / theirs.abs().max()).item()
        self.report(f"logits within {error:.1e} of the largest", error < 1e-3)
        return model, ids

    def check_image_logits(self, folder: Path) -> None:
        photo, dump = ROOT / "tests/fixtures/vision/photo.png", self.scratch / "dump.safetensors"
        self.ours("inspect", folder, "--image", photo, "--dump", dump)
        processor = ViTImageProcessorPil.from_pretrained(folder)
        model = AutoModelForImageClassification.from_pretrained(folder)
        with torch.no_grad():
            theirs = model(**processor(Image.open(photo), return_tensors="pt")).logits[0]
        error = ((load_file(dump)["logits"] - theirs).abs().max() / theirs.abs().max()).item()
        self.report(f"logits within {error:.1e} of the largest", error < 1e-4)

    def check_training(self, *flags: object) -> None:
        run = Path(tempfile.mkdtemp(dir=self.scratch))
        self.ours("train", "--out", run, "--steps", 2, "--batch", 1, "--eval-windows", 1, *flags)
        print("  after train", *flags)
        self.check_logits(run / "model")
        self.check_ids(run / "model", AutoTokenizer.from_pretrained(run / "model").encode)

    def check_speed(self, folder: Path, model, ids: torch.Tensor) -> None:
        def in_turn() -> tuple[float, float]:
            began = time.perf_counter()
            tokens = model.generate(ids, max_new_tokens=TOKENS, do_sample=False).size(1)
            theirs = (time.perf_counter() - began) / (tokens - ids.size(1))
            ours = self.sample(folder)
            return theirs, ours["seconds"] / len(ours["ids"])

        rounds = [in_turn() for _ in range(5)]
        ratios = sorted(theirs / ours for theirs, ours in rounds)
        print(
            f"  {1000 * statistics.median(ours for _, ours in rounds):.1f} ms a token, "
            f"{ratios[2]:.2f} times as fast ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        )
        timed = ["/usr/bin/time", "-f", "%M", self.command, "sample", folder, "--max-tokens", "1"]
        peak = 1024 * int(subprocess.run(timed, capture_output=True, check=True).stderr.split()[-1])
        print(f"  loading peaks at {peak / (4 * model.num_parameters()):.2f} times the weights")

    def check(self, name: str, speed: bool) -> None:
        print(name)
        wanted = ["*.json", "*.safetensors", "*.jinja"]
        folder = Path(snapshot_download(name, allow_patterns=wanted))
        if json.loads((folder / "config.json").read_text())["model_type"] in ("vit", "swinv2"):
            return self.check_image_logits(folder)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.check_ids(folder, lambda text: tokenizer.encode(text).ids)
        model, ids = self.check_logits(folder)
        theirs = model.generate(ids, max_new_tokens=TOKENS, do_sample=False)[0, ids.size(1) :]
        theirs = [token for token in theirs.tolist() if token != model.config.eos_token_id]
        self.report(f"the same {len(theirs)} greedy tokens", self.sample(folder)["ids"] == theirs)
        if speed:
            self.check_speed(folder, model, ids)
        self.check_training("--init", name)


def with_small_tokenizer(model: Path, scratch: Path) -> Path:
    copy = Path(shutil.copytree(model, scratch / model.name))
    letters = {letter: number for number, letter in enumerate(" etaoinshrdlucmfwyp")}
    Tokenizer(models.BPE(letters, [])).save(str(copy / "tokenizer.json"))
    return copy


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("names", nargs="*", default=NAMES)
    flags.add_argument("--clearhead", default=str(ROOT / "build" / "clearhead"))
    flags.add_argument("--speed", action="store_true")
    options = flags.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(options.clearhead, Path(scratch))
        for name in options.names:
            comparison.check(name, options.speed)
        print("our own models, and the fixtures")
        comparison.check_training("--qk-norm", "rms")
        comparison.check_training("--qk-norm", "none", "--kv-heads", 2)
        comparison.check_training("--tokenizer", NAMES[0])
        for kind in ("llama", "qwen2", "qwen3"):
            comparison.check_training("--init", ROOT / "tests/fixtures/models" / kind)
        for family in FAMILIES.split():
            comparison.check_training("--family", family, "--layers", 6, "--lr", 0.02)
        for folder in sorted((ROOT / "tests/fixtures/families").iterdir()):
            comparison.check_training("--init", with_small_tokenizer(folder, Path(scratch)))
    sys.exit(comparison.failed)


if __name__ == "__main__":
    main()
