#!/usr/bin/env python3
"""Counts the diagnosis's misses and false alarms, on runs whose condition is known by construction.

    bench/diagnosis.py data/tinyshakespeare.txt [--seeds 21 22 23] [--clearhead COMMAND]

A sick run is missed unless its own condition is named. Any sentence on a healthy run is an alarm.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MODEL = "--layers 2 --width 32 --heads 2 --mlp 96 --context 32 --batch 8 --steps 400 --threads 1"
HEALTHY = [
    "",
    "--steps 12",
    "--steps 60",
    "--lr 3e-4",
    "--lr 1e-2",
    "--lr 3e-2 --eval-every 50",
    "--lr 0.1 --qk-norm rms-fixed",
    "--batch 1 --lr 3e-3 --steps 1500",
    "--batch 2 --context 8 --lr 3e-3 --steps 1500 --eval-every 100",
    "--qk-norm none",
    "--qk-norm none --softcap 50 --lr 3e-3",
    "--qk-norm cosine --lr 1e-2",
    "--qk-norm none --qk-clip 30 --lr 1e-2",
    "--optimizer muon --lr 1e-2",
    "--optimizer sgd --lr 0.3",
    "--attention mla --lr 3e-3",
    "--schedule wsd --lr 1e-2 --dropout 0.1",
    "--untied --z-loss 1e-4 --lr 3e-2",
    "--gate head --sink learned --lr 1e-2",
    "--adam-eps 1e-6 --schedule constant --lr 3e-3",
    "FINE-TUNE --lr 1e-5",
    "FINE-TUNE --lr 1e-3 --batch 1",
]
# SHORT trains on 1,500 bytes. KICK takes one step, halfway, at the rate that follows the word.
# SHIFT adds a growing amount to the logged ln Z. Logits that drift together would change nothing
# else, and no flag makes a model this small drift by itself.
SICK = {
    "Blow-up": [
        "--lr 3 --warmup 0 --qk-norm rms-fixed --steps 12",
        "--lr 3 --warmup 0 --weight-decay 0",
        "--optimizer sgd --lr 100 --clip 0 --warmup 0",
    ],
    "Spike": ["KICK 0.1", "KICK 0.1 --qk-norm none", "KICK 0.1 --batch 4"],
    "Attention collapse": [
        "--qk-norm none --lr 0.3",
        "--qk-norm none --lr 0.3 --attention mla",
        "--qk-norm rms-fixed --qk-scale 1e4",
    ],
    "Logits at the cap": [
        "--qk-norm none --softcap 30 --lr 0.3",
        "--qk-norm none --softcap 5 --lr 0.03",
        "--family gemma2 --lr 0.3",
    ],
    "Output logits drifting": ["SHIFT -25", "SHIFT -200 --untied --lr 1e-2"],
    "Epsilon": ["--adam-eps 1", "--adam-eps 0.1", "--adam-eps 0.03 --lr 1e-2"],
    "Not learning": ["--lr 1e-6", "--optimizer sgd --lr 1e-4", "--clip 1e-12"],
    "Overfitting": [
        "SHORT --lr 1e-2 --steps 1000 --eval-every 50",
        "SHORT --lr 1e-2 --steps 1000",
    ],
}


def diagnose(command: str, text: Path, recipe: str, seed: int) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, words = Path(scratch), recipe.split()

        def run(*flags: object) -> dict:
            line = [command, *map(str, flags), "--json"]
            done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
            return json.loads(done.stdout) if done.returncode in (0, 3) else sys.exit(done.stderr)

        def metrics_of(name: str) -> str:
            return (folder / name / "metrics.jsonl").read_text()

        def diagnose_lines(lines: str) -> list[str]:
            (folder / "run").mkdir()
            shutil.copy(folder / "a/run.json", folder / "run")
            (folder / "run/metrics.jsonl").write_text(lines)
            return run("diagnose", "run")["diagnosis"]

        kind = words.pop(0) if words and words[0].isupper() else ""
        if kind == "SHORT":
            (folder / "short").write_bytes(text.read_bytes()[:1500])
        data = folder / "short" if kind == "SHORT" else text
        train = ["train", *MODEL.split(), "--eval-windows", 256, "--data", data, "--seed", seed]
        if kind == "FINE-TUNE":
            run(*train, "--lr", 1e-2, "--out", "first")
            train += ["--init", "first"]
        if kind == "SHIFT":
            run(*train, *words[1:], "--out", "a")
            steps = [json.loads(line) for line in metrics_of("a").splitlines()]
            for step in steps:
                step["log_z"] += float(words[0]) * (step["step"] / len(steps)) ** 2
            return diagnose_lines("".join(json.dumps(step) + "\n" for step in steps))
        if kind != "KICK":
            return run(*train, *words, "--out", "run")["diagnosis"]

        run(*train, *words[1:], "--lr", 3e-3, "--stop-after", 200, "--out", "a")
        kick = ["--lr", words[0], "--schedule", "constant", "--stop-after", 201]
        run("train", "--fork", "a", *kick, "--out", "b")
        run("train", "--fork", "b", "--lr", 3e-3, "--schedule", "cosine", "--out", "c")
        return diagnose_lines("".join(map(metrics_of, "abc")))


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("text", type=Path)
    flags.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23, 24, 25, 26])
    flags.add_argument("--clearhead", type=Path, default=Path("build/clearhead"))
    options = flags.parse_args()
    recipes = [("", each) for each in HEALTHY] + [(k, each) for k in SICK for each in SICK[k]]
    cases = [(*recipe, seed) for seed in options.seeds for recipe in recipes]
    command, text = str(options.clearhead.resolve()), options.text.resolve()
    misses = alarms = 0
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda case: diagnose(command, text, *case[1:]), cases)
        for (condition, recipe, seed), found in zip(cases, results, strict=True):
            missed = bool(condition) and not any(said.startswith(condition) for said in found)
            alarmed = not condition and bool(found)
            misses, alarms = misses + missed, alarms + alarmed
            if missed or alarmed:
                print(f"{condition or 'healthy'}: {recipe} --seed {seed}: {found}", flush=True)
    healthy = len(HEALTHY) * len(options.seeds)
    print(f"{misses} of {len(cases) - healthy} missed, and {alarms} of {healthy} false alarms")
    sys.exit(misses + alarms > 0)


if __name__ == "__main__":
    main()
