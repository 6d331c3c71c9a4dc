#!/usr/bin/env python3
"""Shows how build time and memory grow from a kernel of 5,000 lines to one of 50,000."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

VARIABLES = 16

# The braces take a variable.
LOOPS = [
    "for (uint i = 0; i < 4; i++)",
    "for (uint i = 0; i < 1000; i++)",
    "for (uint i = 0; i < ({} & 7); i++)",
    "for (uint j = 0; j < size; j++) for (uint i = 0; i < j; i++)",
]

# Each makes a line from its number and three variables.
SHAPES: dict[str, Callable[[int, str, str, str], str]] = {
    "arithmetic": lambda n, a, b, c: f"{a} = ({a} ^ {b} >> {n % 31}) + {c};",
    "memory": lambda n, a, b, c: (
        f"data[{n} * size + id] = {a} + {b};" if n % 4 == 0 else f"{a} += {b} ^ data[{n} + id];"
    ),
    "branches": lambda n, a, b, c: (
        f"if ({b} & {1 << n % 31}) data[id] = {a}++;" if n % 10 == 0 else f"{a} += {b} ^ {c};"
    ),
    "barriers": lambda n, a, b, c: (
        f"data[id] = {a}; barrier(CLK_GLOBAL_MEM_FENCE); {a} += data[id ^ 1]; "
        "barrier(CLK_GLOBAL_MEM_FENCE);"
        if n % 100 == 0
        else f"{a} += {b} ^ {c};"
    ),
    "loops": lambda n, a, b, c: (
        f"for (uint i = 0; i < size; i++) {a} = {a} * {b} + data[i];"
        if n % 25 == 0
        else f"{a} += {b} ^ {c};"
    ),
    "mixed": lambda n, a, b, c: (
        f"{LOOPS[n // 25 % len(LOOPS)].format(c)} {a} = {a} * {b} + data[i];"
        if n % 25 == 0
        else f"{a} += {b} ^ {c};"
    ),
}


def kernel(shape: str, lines: int) -> str:
    names = [f"v{index}" for index in range(VARIABLES)]
    choose = random.Random(1).sample
    return "\n".join(
        [
            "kernel void large(global uint *data, uint size) { size_t id = get_global_id(0);",
            *(f"uint {name} = data[id + {index}];" for index, name in enumerate(names)),
            *(SHAPES[shape](number, *choose(names, 3)) for number in range(lines)),
            f"data[id] = {' + '.join(names)}; }}",
        ]
    )


def measure(compiler: str, target: str, source: str) -> tuple[float, int]:
    """Seconds of processor time, and peak mebibytes."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "large.cl").write_text(source)
        command = [compiler, "large.cl", "--target", target, "--emit", "binary", "-o", "large.bin"]
        process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"the build for {target} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x scaling", description=__doc__)
    parser.add_argument("compiler", type=os.path.abspath, help=argparse.SUPPRESS)  # ./x gives it.
    parser.add_argument("--targets", nargs="+", default=["cpu", "gfx1030", "sm_90"])
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--lines", nargs="+", type=int, default=[5_000, 50_000])
    arguments = parser.parse_args()
    for target in arguments.targets:
        for shape in arguments.shapes:
            for lines in arguments.lines:
                seconds, memory = measure(arguments.compiler, target, kernel(shape, lines))
                print(f"{target:8}{shape:11}{lines:6} lines{seconds:7.1f} s{memory:6} MiB")
                sys.stdout.flush()


if __name__ == "__main__":
    main()
