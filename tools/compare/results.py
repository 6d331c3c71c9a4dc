"""Reduces a program's runs to the best figures, and prints them as tables."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from runner import Kernel, Run

KERNELS, FIRST_BUILD, BUILD, WALL, RATE = "kernels", "first build", "build", "wall", "rate"
FIGURES = [KERNELS, FIRST_BUILD, BUILD, WALL, RATE]


@dataclass
class Result:
    """Of one program on one platform."""

    failure: str | None = None
    kernels: dict[str, Kernel] = field(default_factory=dict)
    best: dict[str, float] = field(default_factory=dict)
    """By the names in FIGURES. All but the rate are seconds."""
    samples: dict[str, list[float]] = field(default_factory=dict)
    checks: dict[str, int] = field(default_factory=dict)
    """How often the first run printed each text that matches --check."""
    unfinished_launches: int = 0

    def add(self, figure: str, value: float) -> None:
        self.samples.setdefault(figure, []).append(value)
        self.best[figure] = (max if figure == RATE else min)(self.samples[figure])

    def add_run(self, run: Run, profiled: bool) -> None:
        self.add(BUILD if self.samples else FIRST_BUILD, run.build)
        if not profiled:
            self.add(WALL, run.wall)
            return
        self.add(KERNELS, sum(kernel.seconds for kernel in run.kernels.values()))
        self.unfinished_launches = max(self.unfinished_launches, run.unfinished_launches)
        for name, kernel in run.kernels.items():
            if name not in self.kernels or kernel.seconds < self.kernels[name].seconds:
                self.kernels[name] = kernel

    def fail(self, cause: str) -> None:
        """Drops the figures, so that no mean includes a program that went wrong."""
        self.failure, self.kernels, self.best = cause, {}, {}


def ratio(figure: str, ours: float | None, theirs: float | None) -> float | None:
    """Above 1, Trefoil is faster."""
    if not ours or not theirs:
        return None
    return ours / theirs if figure == RATE else theirs / ours


def ratios(ours: Result, theirs: Result) -> dict[str, float]:
    found = {name: ratio(name, ours.best.get(name), theirs.best.get(name)) for name in FIGURES}
    return {name: value for name, value in found.items() if value}


def averages(values: Sequence[float]) -> dict[str, float]:
    return {
        "geometric mean": statistics.geometric_mean(values),
        "median": statistics.median(values),
        "programs": len(values),
    }


def summarise(programs: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """From each program's ratios to one peer, the averages of each figure."""
    columns = {name: [row[name] for row in programs.values() if name in row] for name in FIGURES}
    return {name: averages(values) for name, values in columns.items() if values}


def show_value(figure: str, value: float | None) -> str:
    if value is None:
        return "-"
    if figure == RATE:
        return f"{value:.5g}"
    scale, unit = (1, "s ") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "us")
    return f"{value * scale:.2f} {unit}"


def show_ratio(value: float | None) -> str:
    return f"{value:.2f}" if value else "-"


def print_table(rows: list[list[str]]) -> None:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    print()
    for name, *cells in rows:
        padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
        print("  ".join([name.ljust(first), *padded]).rstrip(), flush=True)


def print_program(program: str, results: dict[str, Result]) -> None:
    """The first result is Trefoil's."""
    own_label, *peers = results

    def row(title: str, launches: str, figure: str, values: list[float | None]) -> list[str]:
        cells = [title, launches, show_value(figure, values[0])]
        for value in values[1:]:
            cells += [show_value(figure, value), show_ratio(ratio(figure, values[0], value))]
        return cells

    rows = [[program, "launches", own_label, *(cell for peer in peers for cell in (peer, "ratio"))]]
    kernel_ratios: list[list[float]] = [[] for _ in peers]
    for name in dict.fromkeys(name for result in results.values() for name in result.kernels):
        kernels = [result.kernels.get(name) for result in results.values()]
        counts = [str(kernel.launches) if kernel else "-" for kernel in kernels]
        launches = counts[0] if len(set(counts) - {"-"}) == 1 and kernels[0] else "/".join(counts)
        seconds = [kernel.seconds if kernel else None for kernel in kernels]
        rows.append(row(f"  {name}", launches, KERNELS, seconds))
        for column, theirs in zip(kernel_ratios, seconds[1:], strict=True):
            if value := ratio(KERNELS, seconds[0], theirs):
                column.append(value)
    if any(len(column) > 1 for column in kernel_ratios):
        means = (statistics.geometric_mean(column) if column else None for column in kernel_ratios)
        cells = (cell for mean in means for cell in ("", show_ratio(mean)))
        rows.append(["  (geometric mean)", "", "", *cells])
    for figure in FIGURES:
        values = [result.best.get(figure) for result in results.values()]
        if any(values):
            rows.append(row(figure, "", figure, values))
    print_table(rows)
    for label, result in results.items():
        for text, count in result.checks.items():
            print(f"{label} prints: {text}" + (f" ({count} times)" if count > 1 else ""))
        if result.unfinished_launches:
            print(f"{label}: {result.unfinished_launches} launches were unfinished at the exit")
        if result.failure:
            print(f"FAILED on {label}: {result.failure}")


def print_summary(peer: str, programs: dict[str, dict[str, float]]) -> None:
    summary = summarise(programs)
    rows = [[f"Ratios to {peer}", *summary]]
    for program, row in programs.items():
        rows.append([f"  {program}", *(show_ratio(row.get(figure)) for figure in summary)])
    for average in ["geometric mean", "median"]:
        rows.append([average, *(show_ratio(column[average]) for column in summary.values())])
    rows.append(["programs", *(str(column["programs"]) for column in summary.values())])
    print_table(rows)
