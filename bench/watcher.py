#!/usr/bin/env python3
"""Measures what clearhead_watch adds to a training step, at its default interval.

    pip install . transformers
    OMP_NUM_THREADS=1 bench/watcher.py

Two copies of a Llama take turns to step, so that both meet the same machine. One is watched. The
times are the process's CPU time, and include computing the gradient norm and writing the files.
"""

import copy
import tempfile
import time

import clearhead_watch
import torch
import transformers

# The layers, width, batch size and sequence length, and the number of steps to time.
SIZES = [(4, 64, 8, 64, 200), (4, 256, 2, 256, 50), (2, 128, 1, 1024, 50)]


def compare(layers: int, width: int, batch: int, length: int, steps: int, folder: str) -> None:
    sizes = {"hidden_size": width, "intermediate_size": 3 * width, "num_hidden_layers": layers}
    config = transformers.LlamaConfig(vocab_size=256, num_attention_heads=4, **sizes)
    plain = transformers.LlamaForCausalLM(config)
    models = [plain, copy.deepcopy(plain)]
    optimizers = [torch.optim.AdamW(model.parameters()) for model in models]
    seconds = [0.0, 0.0]
    with clearhead_watch.Watch(models[1], folder) as watch:
        for step in range(steps + 1):
            ids = torch.randint(256, (batch, length))
            for i in (0, 1) if step % 2 else (1, 0):
                start = time.process_time()
                loss = models[i](ids, labels=ids).loss
                loss.backward()
                if i == 1:
                    watch.step(loss)
                optimizers[i].step()
                optimizers[i].zero_grad()
                if i == 1 and step == steps:
                    watch.flush()
                seconds[i] += time.process_time() - start if step > 0 else 0  # The first warms up.
    print(
        f"{layers} layers of width {width}, {batch} x {length} tokens: "
        f"{1000 * seconds[0] / steps:.1f} ms a step, {seconds[1] / seconds[0] - 1:+.1%} watched"
    )


if __name__ == "__main__":
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            compare(*size, scratch)
