#!/usr/bin/env python3
"""Counts the diagnosis's misses and false alarms on PyTorch runs of known condition.

    pip install . transformers accelerate
    bench/diagnosis_pytorch.py data/tinyshakespeare.txt --out runs/pytorch [--seed 2]

A run's label comes from how it was made. Each run is judged twice: from all that clearhead_watch
recorded, and from a log like a Trainer's, with only the mean loss and the gradient norm of every
fifth step. Runs that are already in --out are not trained again.
"""

import argparse
import json
import math
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import clearhead_watch
import torch
import transformers
from torch import Tensor, nn

ATTENTION = ("Attention collapse", "Attention logits growing")
DIVERGED = ("Blow-up", "Loss climbing")


@dataclass
class Recipe:
    name: str
    conditions: tuple[str, ...] = ()  # The diagnosis must name one of these, or none if healthy.
    family: str = "llama"
    lr: float = 3e-3
    batch: int = 8
    steps: int = 200
    optimizer: str = "AdamW"
    schedule: str = "cosine"
    clip: float = 1
    kick: float = 1  # One step, halfway, has this many times the learning rate.
    text_bytes: int | None = None
    first_steps: int = 0  # These are not recorded, so the run is a fine-tuning.
    fault: str = ""


RECIPES = [
    Recipe("llama"),
    Recipe("gpt2", family="gpt2", lr=1e-3),
    Recipe("neox", family="gpt_neox", schedule="constant", lr=1e-3),
    Recipe("qwen3", family="qwen3", lr=1e-2),
    Recipe("gemma2", family="gemma2", lr=1e-3),
    Recipe("batch-1", batch=1, steps=400, lr=1e-3),
    Recipe("batch-32", batch=32, steps=80),
    Recipe("sgd", optimizer="SGD", lr=0.3),
    Recipe("warm-restarts", schedule="restarts"),
    Recipe("fine-tuning", first_steps=120, lr=3e-4, steps=120),
    Recipe("classifier", family="classifier", lr=1e-3, batch=16, steps=300),
    Recipe("classifier-batch-2", family="classifier", lr=5e-4, batch=2, steps=600),
    Recipe("adam-lr-3", DIVERGED, lr=3, schedule="constant", steps=60),
    Recipe("sgd-unclipped", DIVERGED, "gpt2", 30, optimizer="SGD", clip=math.inf, steps=60),
    Recipe("hard-kick", ("Spike",), kick=50),
    Recipe("soft-kick", ("Spike",), "gpt_neox", batch=32, steps=80, kick=15),
    Recipe("runaway-schedule", DIVERGED, "gpt2", schedule="runaway"),
    Recipe("labels-decay", DIVERGED, fault="labels"),
    Recipe("llama-lr-0.2", ATTENTION, lr=0.2),
    Recipe("neox-lr-0.1", ATTENTION, "gpt_neox", lr=0.1),
    Recipe("gemma2-lr-0.1", ("Logits at the cap",), "gemma2", lr=0.1, steps=120),
    Recipe("lr-1e-6", ("Not learning",), lr=1e-6, steps=100),
    Recipe("shuffled-labels", ("Not learning",), "classifier", 1e-3, 16, fault="shuffled"),
    Recipe("little-text", ("Overfitting",), text_bytes=1500, steps=300),
    Recipe("trainer-nan", ("Loss stuck at zero",), fault="nan", steps=80),
    Recipe("trainer-no-labels", ("Loss stuck at zero",), fault="masked", steps=40),
]
CONTEXT = 48


class Classifier(nn.Module):
    """Tells which of four tokens is the commonest, so its loss rightly falls to nearly 0."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(width, 4, 2 * width, 0.0, batch_first=True)
        self.embedding, self.head = nn.Embedding(4, width), nn.Linear(width, 4)
        self.encoder = nn.TransformerEncoder(layer, layers)

    def forward(self, input_ids: Tensor, labels: Tensor) -> dict[str, Tensor]:
        logits = self.head(self.encoder(self.embedding(input_ids)).mean(1))
        return {"loss": nn.functional.cross_entropy(logits, labels)}


def make_model(family: str, width: int, layers: int) -> nn.Module:
    if family == "classifier":
        return Classifier(width, layers)
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": 4}
    if family not in ("gpt2", "gpt_neox"):
        sizes |= {"num_key_value_heads": 2, "head_dim": width // 4}
    tokens = {"vocab_size": 256, "bos_token_id": 0, "eos_token_id": 0}
    config = transformers.AutoConfig.for_model(
        family, intermediate_size=2 * width, **sizes, **tokens
    )
    attention = "eager" if family == "gemma2" else "sdpa"
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)


def make_batch(recipe: Recipe, text: Tensor, size: int, progress: float = 0) -> dict[str, Tensor]:
    if recipe.family == "classifier":
        labels = torch.randint(4, (size,))
        ids = torch.where(torch.rand(size, 16) < 0.6, labels[:, None], torch.randint(4, (size, 16)))
        if recipe.fault == "shuffled":
            labels = torch.randint(4, (size,))
        return {"input_ids": ids, "labels": labels}
    ids = text[torch.randint(len(text) - CONTEXT, (size, 1)) + torch.arange(CONTEXT)]
    spoiled = torch.rand(ids.shape) < (progress - 0.5 if recipe.fault == "labels" else 0)
    return {"input_ids": ids, "labels": torch.where(spoiled, torch.randint(256, ids.shape), ids)}


def lr_factor(recipe: Recipe, step: int) -> float:
    progress = step / recipe.steps
    shape = {
        "constant": 1,
        "cosine": 0.55 + 0.45 * math.cos(math.pi * progress),
        "restarts": 0.55 + 0.45 * math.cos(math.pi * (3 * progress % 1)),
        "runaway": 300 ** max(0, 2 * progress - 1),
    }[recipe.schedule]
    return shape * min(1, step / 10) * (recipe.kick if step == recipe.steps // 2 else 1)


def train_in_loop(recipe: Recipe, model: nn.Module, text: Tensor, folder: Path) -> None:
    training, validation = text[:-50_000][: recipe.text_bytes], text[-50_000:]
    optimizer = getattr(torch.optim, recipe.optimizer)(model.parameters(), lr=3e-3)
    for _ in range(recipe.first_steps):
        model(**make_batch(recipe, training, recipe.batch))["loss"].backward()
        optimizer.step()
        optimizer.zero_grad()
    held_out = make_batch(recipe, validation, 32)
    with clearhead_watch.Watch(model, folder, every=20, optimizer=optimizer) as watch:
        for step in range(1, recipe.steps + 1):
            optimizer.param_groups[0]["lr"] = recipe.lr * lr_factor(recipe, step)
            loss = model(**make_batch(recipe, training, recipe.batch, step / recipe.steps))["loss"]
            loss.backward()
            watch.step(loss, nn.utils.clip_grad_norm_(model.parameters(), recipe.clip))
            optimizer.step()
            optimizer.zero_grad()
            if step % 40 == 0:
                with torch.no_grad():
                    watch.log(val_loss=model.eval()(**held_out)["loss"])
                model.train()


def train_in_trainer(recipe: Recipe, model: nn.Module, text: Tensor, folder: Path) -> None:
    """These runs are judged from the Trainer's own log, which hides a NaN."""

    class Overflow(transformers.TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            if recipe.fault == "nan" and state.global_step == 53:
                model.get_output_embeddings().weight.data[0, 0] = math.inf

    rows = make_batch(recipe, text, recipe.batch * recipe.steps)["input_ids"]
    hidden = torch.full([CONTEXT], -100)
    data = [{"input_ids": x, "labels": hidden if recipe.fault == "masked" else x} for x in rows]
    options = {"learning_rate": recipe.lr, "logging_steps": 5, "max_steps": recipe.steps}
    args = transformers.TrainingArguments(str(folder), use_cpu=True, disable_tqdm=True, **options)
    trainer = transformers.Trainer(model, args, train_dataset=data, callbacks=[Overflow()])
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()


def write_sparse_log(folder: Path) -> Path:
    if not (folder / "metrics.jsonl").exists():
        return folder
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    losses = [math.nan if row["loss"] is None else row["loss"] for row in rows if "loss" in row]
    history = []
    for row in rows:
        step = row["step"]
        if "val_loss" in row:
            history.append({"step": step, "eval_loss": row["val_loss"]})
        elif step % 5 == 0:
            loss = sum(losses[step - 5 : step]) / 5
            history.append({"step": step, "loss": loss, "grad_norm": row["grad_norm"]})
    (folder / "sparse.json").write_text(json.dumps({"log_history": history}))
    return folder / "sparse.json"


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("text", type=Path)
    flags.add_argument("--out", type=Path, required=True)
    flags.add_argument("--seed", type=int, default=2, help="also chooses each model's size")
    flags.add_argument("--clearhead", type=Path, default=Path("build/clearhead"))
    options = flags.parse_args()
    text = torch.tensor(list(options.text.read_bytes()))
    folders = [options.out / f"{recipe.name}-{options.seed}" for recipe in RECIPES]
    for recipe, folder in zip(RECIPES, folders, strict=True):
        if folder.exists():
            continue
        choose = random.Random(folder.name)
        torch.manual_seed(choose.getrandbits(32))
        model = make_model(recipe.family, *choose.choice([(48, 6), (64, 4), (96, 3), (128, 2)]))
        in_trainer = recipe.name.startswith("trainer")
        (train_in_trainer if in_trainer else train_in_loop)(recipe, model, text, folder)

    for is_sparse in (False, True):
        sick, missed, healthy, alarms = 0, 0, 0, 0
        for recipe, folder in zip(RECIPES, folders, strict=True):
            if is_sparse and recipe.conditions in (ATTENTION, ("Logits at the cap",)):
                continue  # The loss alone cannot show these.
            path = write_sparse_log(folder) if is_sparse else folder
            command = [options.clearhead, "diagnose", path, "--json"]
            found = json.loads(subprocess.check_output(command))["diagnosis"]
            if recipe.conditions:
                is_wrong = not any(sentence.startswith(recipe.conditions) for sentence in found)
                sick, missed = sick + 1, missed + is_wrong
            else:
                is_wrong = bool(found)
                healthy, alarms = healthy + 1, alarms + is_wrong
            if is_wrong:
                print(f"  {folder.name}: {found}")
        source = "a sparse log" if is_sparse else "the watcher"
        print(f"From {source}: {missed} of {sick} missed, and {alarms} of {healthy} false alarms")


if __name__ == "__main__":
    main()
