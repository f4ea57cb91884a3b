#!/usr/bin/env python3
"""What can be known of the CUDA back end with no card. These are counts, and not timings.

It prints a step's launches and bytes, and what ptxas makes of each kernel. It fails if any spills.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CLEARHEAD_BUILD", ROOT / "build"))
INSTRUCTION_BYTES = 16


class Kernel(NamedTuple):
    registers: int
    spilled: int
    shared: int
    instructions: int


def output_of(*command: object) -> str:
    words = list(map(str, command))
    done = subprocess.run(
        words, check=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return done.stdout


def assemble(card: str) -> dict[str, Kernel]:
    nvcc = re.findall(
        r"CUDAToolkit_NVCC_EXECUTABLE:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text()
    )[0]
    ptx = BUILD / "tests/cuda/ptx/kernels.ptx"
    with tempfile.NamedTemporaryFile() as cubin:
        log = output_of(nvcc, f"-arch={card}", "-cubin", "-Xptxas=-v", ptx, "-o", cubin.name)
        sections = output_of("readelf", "--sections", "--wide", cubin.name)
    sizes = dict(re.findall(r" \.text\.(\S+) +PROGBITS +\w+ \w+ (\w+)", sections))
    kernels = {}
    for report in log.split("Compiling entry function '")[1:]:
        symbol = report.split("'")[0]
        name = re.sub(
            r"void |clearhead::|gpu::|\(anonymous namespace\)::", "", output_of("c++filt", symbol)
        )
        registers, spilled, shared = (
            sum(map(int, re.findall(rf"(\d+) {what}", report)))
            for what in ("registers", "bytes spill stores", "bytes smem")
        )
        size = int(sizes[symbol], 16) // INSTRUCTION_BYTES
        kernels[name.split("(")[0]] = Kernel(registers, spilled, shared, size)
    return kernels


def per_16_bytes(name: str, kernel: Kernel) -> str:
    """A streaming kernel's whole code, with every branch, for 16 bytes of a thread's result."""
    if not name.startswith("stream_"):
        return ""
    types = re.findall(r"float|BFloat16", name) or ["float"]
    result = types[0] if "norm_backward" in name else types[-1]
    if "add" in name or "sum" in name:
        result = "float"
    packs = int((re.findall(r", (\d),", name) or ["1"])[0])
    return f"{kernel.instructions / packs / (2 if result == 'float' else 1):.0f}"


def main() -> None:
    subprocess.run([ROOT / "run", "build", "cuda_budget", "clearhead_ptx"], check=True)
    print("Counts, not timings.\n")
    for kernels in ("tuned", "plain"):
        print(
            output_of("env", f"CLEARHEAD_CUDA_KERNELS={kernels}", BUILD / "tests/cuda/cuda_budget")
        )
    row = "{:<58}{:>10}{:>9}{:>14}{:>14}{:>14}"
    print(
        row.format(
            "kernel, for sm_90",
            "registers",
            "spilled",
            "static shared",
            "instructions",
            "for 16 bytes",
        )
    )
    cards = {card: assemble(card) for card in ("sm_90", "sm_80")}
    for name, kernel in sorted(cards["sm_90"].items()):
        print(row.format(name, *kernel, per_16_bytes(name, kernel)))
    spilling = [
        f"{name} on {card}" for card, all in cards.items() for name in all if all[name].spilled
    ]
    if spilling:
        sys.exit("These spill registers: " + ", ".join(spilling))
    print("\nNo kernel spills, on sm_80 or sm_90.")


if __name__ == "__main__":
    main()
