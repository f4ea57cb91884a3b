#!/usr/bin/env python3
"""Translates the PTX that nvcc makes of our kernels into C++, for the emulator to run.

    translate.py KERNELS.ptx FOLDER PARTS     writes FOLDER/kernels_0.cpp, and so on

Each register becomes a variable, and each instruction a statement. An instruction that is not
known here is an error. What involves other threads is a call into the emulator.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from instructions import TYPES, Instruction, Scope, c_name, translate

PARAMETER = r"\.param[^,)]*?([\w$]+)(?:\[\d+\])?\s*(?=[,)])"
ARRAY = re.compile(
    r"\.(shared|local|param|global|const) +(?:\.align \d+ )?\.(\w+) ([\w$]+)(?:\[(\d*)\])?(.*)"
)
SIGNATURE = "void {}(const void* const* arguments{})"


@dataclass
class Module:
    files: dict[str, str]
    shared: dict[str, str] = field(default_factory=dict)  # where each variable starts
    shared_bytes: int = 0
    declarations: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)

    def declare(self, statement: str) -> str:
        found = ARRAY.search(statement)
        if found is None:
            sys.exit(f"cannot read {statement}")
        space, kind, name, count, values = found.groups()
        size = int(kind[1:]) // 8 * int(count or 1)
        if space != "shared":
            return f"alignas(16) u8 {c_name(name)}[{size}]{values};"
        self.shared[name] = f"(static_shared_start + {self.shared_bytes})" if count != "" else "0"
        self.shared_bytes += -size % 16 + size
        return f"static_assert(static_shared_start + {self.shared_bytes} <= shared_window_bytes);"


def host_name(name: str) -> str:
    """nvcc and the host's compiler name an anonymous namespace differently."""
    found = re.search(r"(\d+)_GLOBAL__N_", name)
    if found is None:
        return name
    return name[: found.start()] + "12_GLOBAL__N_1" + name[found.end(1) + int(found[1]) :]


def statements(body: str) -> Iterator[str]:
    """Braces that open and close a scope, labels, .loc lines, and what ends in a semicolon."""
    for found in re.finditer(r"\s*([{}]|\.loc[^\n]*|[\w$]+:(?!:)|[^;]+;)", body):
        yield " ".join(found[1].rstrip(";").split())


def declare_registers(statement: str, scope: Scope) -> str:
    _, kind, listed = statement.split(" ", 2)
    names = listed.split(", ")
    if numbered := re.fullmatch(r"(.+)<(\d+)>", listed):
        names = [f"{numbered[1]}{i}" for i in range(int(numbered[2]))]
    scope.registers.update(dict.fromkeys(names, kind[1:]))
    return f"{TYPES[kind[1:]]} {', '.join(map(c_name, names))};"


def translate_body(body: str, module: Module) -> Iterator[str]:
    scope = Scope(module.shared)
    for statement in statements(body):
        if statement in "{}":
            yield statement
        elif statement.endswith(":"):
            yield c_name(statement[:-1]) + ":;"
        elif statement.startswith(".loc "):  # our own line, and not that of an intrinsic's header
            for file, line in reversed(re.findall(r"(?:\.loc|inlined_at) (\d+) (\d+)", statement)):
                if "/cuda/kernels/" in module.files[file]:
                    scope.place = f'"{module.files[file]}", {line}'
        elif statement.startswith(".reg"):
            yield declare_registers(statement, scope)
        elif statement.startswith("."):
            yield "" if statement.startswith(".pragma") else module.declare(statement)
        else:
            yield translate(Instruction.read(statement), scope)


def translate_function(head: str, body: str, module: Module) -> None:
    found = re.search(r"\.(entry|func)\s+(?:\((.*?)\)\s*)?([\w$]+)\s*(\(.*\))", head, re.DOTALL)
    if found is None:
        sys.exit(f"cannot read {head}")
    kind, _, name, parameters = found.groups()
    signature = SIGNATURE.format(c_name(name), ", u8* v_func_retval0" if kind == "func" else "")
    lines = [signature, "{", "[[maybe_unused]] bool carry = false;"]
    for i, parameter in enumerate(re.findall(PARAMETER, parameters)):
        lines.append(f"const void* const {c_name(parameter)} = arguments[{i}];")
    lines += [*translate_body(body, module), "}"]
    if kind == "entry":
        lines.append(f'const Registered is_{c_name(name)}("{host_name(name)}", {c_name(name)});')
    module.declarations.append(signature + ";")
    module.functions.append("\n".join(lines))


def translate_module(text: str) -> Module:
    module = Module(dict(re.findall(r'\.file\s+(\d+) "(.*?)"', text)))
    text = re.sub(r"//.*", "", text)
    for variable in re.findall(
        r"^(?:\.extern )?\.(?:global|const|shared) .*(?=;)", text, re.MULTILINE
    ):
        module.declarations.append(re.sub("^(alignas.16.)", r"\1 inline", module.declare(variable)))
    # A function's own braces are the only ones that start a line, but for those of inline assembly.
    for piece in re.split(
        r"^(?=(?:\.\w+ )?\.(?:entry|func)\b)", text.split("\t.file")[0], flags=re.MULTILINE
    )[1:]:
        head, brace, rest = piece.partition("\n{")
        if brace and ";" not in head:
            translate_function(head, rest[: rest.rindex("\n}")], module)
    return module


def main() -> None:
    source, folder, parts = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    module = translate_module(source.read_text())
    functions = sorted(module.functions, key=len)
    for part in range(parts):
        lines = ['#include "tests/cuda/ptx/machine.hpp"', "namespace emulator::translated {"]
        lines += [*module.declarations, *functions[part::parts], "}\n"]
        (folder / f"kernels_{part}.cpp").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
