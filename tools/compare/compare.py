#!/usr/bin/env python3
"""Times OpenCL programs on Trefoil and on its peers.

In each round the platforms take turns, first with profiling for the kernels' times, and then
without it for the wall time. Each figure is the best of the rounds. A ratio is the peer's time
over Trefoil's, so above 1 Trefoil is faster.

A PLATFORM is an ICD file, a library or the folder of a built Trefoil, after any NAME=VALUE
settings of the environment. Settings alone mean Trefoil: --peer 'TREFOIL_CPU_ISA=sse2'.

Each line of a list is a command, after any of --name, --check and --rate. It runs in the list's
folder, and is split as a shell would split it.
"""

import argparse
import json
import re
import shlex
import sys
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from results import RATE, Result, print_program, print_summary, ratios, summarise
from runner import DEVICE_TYPES, HERE, Failure, Platform, Run, Runner


@dataclass
class Program:
    name: str
    command: list[str]
    folder: Path
    check: str | None
    rate: str | None


def add_program_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--name", help="what the tables call the program")
    add("--check", metavar="REGEX", help="output that must be the same on every platform")
    add("--rate", metavar="REGEX", help="its group finds a speed that the program prints")
    add("command", nargs=argparse.REMAINDER, metavar="PROGRAM [ARGS...]")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./x compare", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--trefoil", metavar="PLATFORM", default="", help="default: target/release")
    add("--peer", metavar="PLATFORM", action="append", help="repeatable; default: those installed")
    add("--device", choices=DEVICE_TYPES, default="cpu", help="all that programs see; default: cpu")
    add("--rounds", type=int, default=3, help="default: 3")
    add("--no-wall", action="store_true", help="leave out the runs without profiling")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for one run; default: 600")
    add("--list", type=Path, action="append", default=[], help="a file of programs; repeatable")
    add("--only", metavar="REGEX", default="", help="the names of the programs to run")
    add("--json", type=Path, metavar="FILE", help="also write all figures and samples there")
    add_program_options(parser)
    arguments = parser.parse_args()
    if not arguments.command and not arguments.list:
        parser.error("name a program or a list")
    if arguments.rounds < 1:
        parser.error("there must be at least one round")
    return arguments


def read_programs(arguments: argparse.Namespace) -> list[Program]:
    entries = [(arguments, Path.cwd())] if arguments.command else []
    for path in arguments.list:
        parser = argparse.ArgumentParser(prog=str(path))
        add_program_options(parser)
        lines = (shlex.split(line, comments=True) for line in path.read_text().splitlines())
        entries += [(parser.parse_args(words), path.parent) for words in lines if words]
    programs = [
        Program(line.name or shlex.join(line.command), line.command, folder, line.check, line.rate)
        for line, folder in entries
    ]
    programs = [program for program in programs if re.search(arguments.only, program.name)]
    if not programs or len({program.name for program in programs}) < len(programs):
        sys.exit("compare: there must be at least one program, and no two of the same name")
    return programs


def find_platforms(arguments: argparse.Namespace, runner: Runner) -> list[Platform]:
    """The first is Trefoil."""
    built = HERE.parent.parent / "target/release/libTrefoilOpenCL.so"
    trefoil = Platform.parse(arguments.trefoil, str(built))
    installed = sorted(Path("/etc/OpenCL/vendors").glob("*.icd"))
    peers = arguments.peer or [shlex.quote(str(path)) for path in installed]
    platforms: list[Platform] = []
    for platform in [trefoil, *(Platform.parse(peer, trefoil.library) for peer in peers)]:
        try:
            runner.identify(platform)
        except Failure as failure:
            if platform is trefoil or arguments.peer:
                sys.exit(f"compare: cannot probe {platform.library} for a device: {failure}")
            print(f"{platform.description} is left out, as it offers no {arguments.device}")
            continue
        namesakes = sum(other.name == platform.name for other in platforms)
        platform.label = f"{platform.name} {namesakes + 1}" if namesakes else platform.name
        platforms.append(platform)
        settings = [f"{name}={value}" for name, value in platform.variables.items()]
        print(f"{platform.label}: {platform.device}, by", *settings, platform.loaded, flush=True)
    if trefoil.name != "Trefoil":
        sys.exit(f"compare: {trefoil.library} is {trefoil.name}, not Trefoil")
    return platforms


def read_checks(program: Program, run: Run) -> dict[str, int]:
    if not program.check:
        return {}
    checks = Counter(match[0] for match in re.finditer(program.check, run.output))
    if not checks:
        raise Failure(f"it prints nothing that matches {program.check}")
    return dict(checks)


def read_rate(pattern: str, run: Run) -> float:
    if not (match := re.search(pattern, run.output)):
        raise Failure(f"it prints nothing that matches {pattern}")
    return float(match[1])


def measure(
    program: Program, platforms: list[Platform], runner: Runner, turns: list[bool]
) -> dict[str, Result]:
    """In each turn every platform runs the program once, with profiling if the turn is true."""
    results = {platform.label: Result() for platform in platforms}
    homes = [runner.new_home(platform) for platform in platforms]
    for profile in turns:
        for platform, home, result in zip(platforms, homes, results.values(), strict=True):
            if result.failure:
                continue
            try:
                run = runner.run(platform, home, program.command, program.folder, profile)
                checks = read_checks(program, run)
                if result.samples and checks != result.checks:
                    raise Failure(f"a later run prints {checks}")
                result.checks = checks
                result.add_run(run, profile)
                if program.rate and not profile:
                    result.add(RATE, read_rate(program.rate, run))
            except Failure as failure:
                result.fail(str(failure))
    ours, *peers = results.values()
    for peer in peers:
        if not ours.failure and not peer.failure and peer.checks != ours.checks:
            peer.fail("its checks differ from Trefoil's")
    return results


def main() -> int:
    arguments = parse_arguments()
    programs = read_programs(arguments)
    turns = ([True] if arguments.no_wall else [True, False]) * arguments.rounds
    measured: dict[str, dict[str, Result]] = {}
    with tempfile.TemporaryDirectory(prefix="trefoil-compare-") as scratch:
        runner = Runner(Path(scratch), arguments.device, arguments.timeout)
        platforms = find_platforms(arguments, runner)
        print(f"Best of {arguments.rounds}. A ratio is the peer's time over Trefoil's.")
        by_peer: dict[str, dict[str, dict[str, float]]] = {peer.label: {} for peer in platforms[1:]}
        for program in programs:
            results = measured[program.name] = measure(program, platforms, runner, turns)
            print_program(program.name, results)
            for peer, rows in by_peer.items():
                rows[program.name] = ratios(results[platforms[0].label], results[peer])
            # The file is written after each program, so that it survives an interruption.
            if arguments.json:
                document = {
                    "platforms": platforms,
                    "programs": measured,
                    "ratios": by_peer,
                    "summary": {peer: summarise(rows) for peer, rows in by_peer.items()},
                }
                arguments.json.write_text(json.dumps(document, default=asdict, indent=1) + "\n")
    if len(programs) > 1:
        for peer, rows in by_peer.items():
            print_summary(peer, rows)
    failed = [name for name, row in measured.items() if any(one.failure for one in row.values())]
    if failed:
        print(f"\nFAILED: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, re.error) as error:
        sys.exit(f"compare: {error}")
