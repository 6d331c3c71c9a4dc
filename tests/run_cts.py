#!/usr/bin/env python3
"""Run a built Khronos OpenCL-CTS in its reduced modes, each test in a process of its own."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from cts_sample import ROUNDS, Case, sample

ROOT = Path(__file__).resolve().parent.parent
STATUSES = ("pass", "skip", "fail", "crash", "timeout")


@dataclass(frozen=True)
class Suite:
    """The CTS's program test_NAME, the arguments that shorten it, and the tests that then run."""

    name: str
    arguments: str = ""
    tests: str = ""


WHOLE = """computeinfo basic api compiler spirv_new device_execution buffers events atomics printf
    profiling vectors relationals commonfns geometrics contractions generic_address_space
    non_uniform_work_group multiples mem_host_flags device_partition device_timer svm pipes
    workgroups subgroups cl_ext_buffer_device_address cl_khr_command_buffer cl_khr_mutable_dispatch
    cl_khr_kernel_clock gl"""
SUITES = [
    *(Suite(name) for name in WHOLE.split()),
    Suite("c11_atomics"),
    Suite("allocations", "single 10%"),
    # With --wimpy, the tests that these two leave out would pass without running.
    Suite("thread_dimensions", tests="^quick_"),
    Suite("integer_ops", tests="^(?!u?(char|short|int|long)_)"),
    Suite("select", "--wimpy"),
    Suite("half", "--wimpy"),
    Suite("conversions", "--wimpy -[4096]"),
    Suite("bruteforce", "--wimpy -[1024]"),
    *(Suite(name, "small_images") for name in ROUNDS),
]


def list_conversions() -> list[str]:
    """The suite lists one test, and passes without doing anything if it is given that name."""
    integers = [sign + name for name in ("char", "short", "int", "long") for sign in ("", "u")]
    floats = ["half", "float", "double"]
    results = [*floats, *integers, *(f"{name}_sat" for name in integers)]
    modes = ("", "_rte", "_rtp", "_rtn", "_rtz")
    return [f"{to}{mode}_{of}" for mode, to, of in product(modes, results, floats + integers)]


def list_tests(program: Path) -> list[str]:
    if program.name == "test_conversions":
        return list_conversions()
    listing = subprocess.run([program, "--list"], capture_output=True, text=True, check=True)
    return re.findall(r"^\t(\w+)$", listing.stdout, re.MULTILINE)


def run_test(command: list[str | Path], folder: Path, log: Path, seconds: float) -> str:
    """A test runs in its suite's folder, where it finds its headers and SPIR-V modules."""
    report = log.with_suffix(".json")
    report.unlink(missing_ok=True)
    environment = os.environ | {"CL_CONFORMANCE_RESULTS_FILENAME": str(report)}
    with log.open("wb") as output:
        try:
            code = subprocess.run(
                command, cwd=folder, env=environment, stdout=output, stderr=output, timeout=seconds
            ).returncode
        except subprocess.TimeoutExpired:
            return "timeout"
    if code < 0:
        with log.open("a", encoding="utf-8") as output:
            print(f"\nkilled by {signal.Signals(-code).name}", file=output)
        return "crash"
    if code != 0 or not report.exists():
        return "fail"
    results = set(json.loads(report.read_text(encoding="utf-8"))["results"].values())
    return "pass" if results - {"skip"} == {"pass"} else "skip" if results == {"skip"} else "fail"


def run_suite(suite: Suite, program: Path, options: argparse.Namespace) -> Counter[str]:
    folder: Path = options.results.resolve() / suite.name
    folder.mkdir(parents=True, exist_ok=True)

    def status_of(case: Case) -> str:
        record, log = folder / f"{case.name}.status", folder / f"{case.name}.log"
        status = record.read_text(encoding="utf-8") if record.exists() else "not run"
        is_kept = options.summary or (options.resume and status in ("pass", "skip"))
        if re.search(options.tests, case.name) and not is_kept:
            command = [*options.launcher, program, case.test, *case.arguments.split()]
            status = run_test(command, program.parent, log, options.time_limit)
            # A test passes without doing anything if the device lacks its format.
            if status == "pass" and not re.search(case.proof, log.read_text(errors="replace")):
                status = "skip"
            record.write_text(status, encoding="utf-8")
            if status not in ("pass", "skip"):
                print(f"{status}: {log}", file=sys.stderr, flush=True)
        return status

    tests = list(filter(re.compile(suite.tests).search, list_tests(program)))
    if options.sample and suite.name in ROUNDS:
        cases = list(sample(suite.name, tests))
    else:
        cases = [Case(test, test, suite.arguments) for test in tests]
    with ThreadPoolExecutor(options.jobs) as pool:
        return Counter(pool.map(status_of, cases))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./x cts", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the CTS was built")
    parser.add_argument("suites", nargs="*", help="such as basic, or images; the default is all")
    parser.add_argument("--tests", default="", metavar="REGEX", help="run only these tests")
    parser.add_argument("--arguments", metavar="WORDS", help="replace each suite's own")
    parser.add_argument("--results", type=Path, default=ROOT / "target/cts", metavar="FOLDER")
    parser.add_argument("--time-limit", type=float, default=3600, metavar="SECONDS")
    parser.add_argument("--jobs", type=int, default=1, help="how many tests run at once")
    parser.add_argument("--sample", action="store_true", help="sample image formats and samplers")
    parser.add_argument(
        "--launcher", type=Path, nargs=1, default=[], help="a program that starts each test"
    )
    parser.add_argument("--resume", action="store_true", help="keep earlier passes and skips")
    parser.add_argument("--summary", action="store_true", help="only count earlier results")
    options = parser.parse_intermixed_args()
    options.suites = [
        name for given in options.suites for name in (ROUNDS if given == "images" else [given])
    ]
    known = {suite.name: suite for suite in SUITES}
    if unknown := set(options.suites) - set(known):
        parser.error(f"no suite is named {', '.join(unknown)}; there are: {' '.join(known)}")

    columns = (*STATUSES, "not run")
    print(f"| Suite | Arguments | {' | '.join(name.capitalize() for name in columns)} |")
    print("|---" * (2 + len(columns)) + "|", flush=True)
    has_failed = False
    for suite in (known[name] for name in options.suites or known):
        found = options.folder.resolve().rglob(f"test_{suite.name}")
        program = next((path for path in found if path.is_file()), None)
        if program is None:
            print(f"{options.folder} has no test_{suite.name}", file=sys.stderr)
            has_failed = True
            continue
        if options.arguments is not None:
            suite = replace(suite, arguments=options.arguments)
        counts = run_suite(suite, program, options)
        is_sampled = options.sample and suite.name in ROUNDS
        arguments = "A sample" if is_sampled else suite.arguments and f"`{suite.arguments}`"
        cells = " | ".join(str(counts[name] or "") for name in columns)
        print(f"| {suite.name} | {arguments} | {cells} |", flush=True)
        has_failed |= any(counts[name] for name in ("fail", "crash", "timeout"))
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
