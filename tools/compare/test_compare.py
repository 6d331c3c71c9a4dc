#!/usr/bin/env python3
"""Tests compare.py on the CPU device. `./x run` must start it, as that says where Trefoil is."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from probe import open_queue
from runner import DEVICE_TYPES, HERE

LAUNCHES = 1500


def sample_program(group_size: int) -> None:
    """Asks for a GPU, and launches a kernel that allows groups of one work-item only."""
    cl, context, queue = open_queue(DEVICE_TYPES["gpu"])
    source = c_char_p(b"kernel __attribute__((reqd_work_group_size(1, 1, 1))) void idle() {}")
    cl.clCreateProgramWithSource.restype = cl.clCreateKernel.restype = c_void_p
    program = c_void_p(cl.clCreateProgramWithSource(context, 1, byref(source), None, None))
    cl.clBuildProgram(program, 0, None, None, None, None)
    kernel, size = c_void_p(cl.clCreateKernel(program, b"idle", None)), byref(c_size_t(group_size))
    for _ in range(LAUNCHES):
        cl.clEnqueueNDRangeKernel(queue, kernel, 1, None, size, size, 0, None, None)
    cl.clFinish(queue)
    flags, queue_properties = c_uint64(), 0x1093
    cl.clGetCommandQueueInfo(queue, queue_properties, c_size_t(8), byref(flags), None)
    speed = 1000 if flags.value else os.environ.get("SPEED", 8)
    print(f"speed {speed}, loader's list {os.environ.get('OCL_ICD_FILENAMES')}")


class Compare(unittest.TestCase):
    def compare(self, status: int, *lines: str) -> Any:
        trefoil = Path(os.environ["OCL_ICD_VENDORS"], "trefoil.icd")
        with tempfile.TemporaryDirectory() as folder:
            sample, report = Path(folder, "sample"), Path(folder, "report.json")
            sample.write_text(f'#!/bin/sh\n{shlex.join([sys.executable, __file__])} sample "$1"\n')
            sample.chmod(0o755)
            Path(folder, "list").write_text("\n".join(lines))
            command = [f"{HERE}/compare.py", f"--trefoil={trefoil}", f"--list={folder}/list"]
            ended = subprocess.run(
                [*command, "--peer", "SPEED=2", "--rounds", "1", "--json", report],
                env=os.environ | {"OCL_ICD_FILENAMES": "stray.so"},
                capture_output=True,
                text=True,
            )
            self.assertEqual(ended.returncode, status, ended.stdout + ended.stderr)
            return json.loads(report.read_text())

    def test_launches_are_counted_and_the_rate_comes_from_a_run_without_profiling(self) -> None:
        report = self.compare(0, r"--name a --rate 'speed (\d+)' --check 'list None' ./sample 1")
        ours, theirs = report["programs"]["a"].values()
        for result in ours, theirs:
            self.assertEqual(result["kernels"]["idle"]["launches"], LAUNCHES)
            self.assertEqual(len([value for value in result["best"].values() if value > 0]), 5)
        ratios = report["ratios"]["Trefoil 2"]["a"]
        self.assertEqual(ratios["wall"], theirs["best"]["wall"] / ours["best"]["wall"])
        self.assertAlmostEqual(report["summary"]["Trefoil 2"]["rate"]["geometric mean"], 4)

    def test_failures_are_named_and_left_out_of_the_means(self) -> None:
        causes = {
            "sh -c 'echo last words; exit 3'": "status 3\n    last words",
            "true": "made no queue",
            "./sample 2": f"{LAUNCHES} of its launches failed",
            "--check 'sum.*' sh -c './sample 1; echo sum $SPEED'": "checks differ",
        }
        report = self.compare(1, *causes)
        for results, cause in zip(report["programs"].values(), causes.values(), strict=True):
            self.assertIn(cause, results["Trefoil 2"]["failure"])
        self.assertEqual(report["summary"], {"Trefoil 2": {}})


if __name__ == "__main__":
    if sys.argv[1:2] == ["sample"]:
        sample_program(int(sys.argv[2]))
    else:
        unittest.main()
