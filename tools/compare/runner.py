"""Runs a program once on one platform, under the layer, and reads the layer's report."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
DEVICE_TYPES = {"cpu": 2, "gpu": 4}


class Failure(Exception):
    """Says why a run has no times."""


@dataclass
class Platform:
    description: str
    """As the command line gives it."""
    library: str
    variables: dict[str, str]
    label: str = ""
    name: str = ""
    loaded: str = ""
    """The file that the library turned out to be."""
    device: str = ""

    @staticmethod
    def parse(description: str, default_library: str) -> "Platform":
        library, variables = default_library, {}
        for word in shlex.split(description):
            path = Path(word)
            if setting := re.fullmatch(r"(\w+)=(.*)", word):
                variables[setting[1]] = setting[2]
            elif path.is_dir():
                library = str(path.resolve() / "libTrefoilOpenCL.so")
            elif path.suffix == ".icd":
                library = path.read_text().strip()
            else:
                library = str(path.absolute()) if path.exists() else word
        return Platform(description, library, variables)


@dataclass
class Kernel:
    launches: int = 0
    seconds: float = 0


@dataclass
class Run:
    wall: float
    output: str
    build: float = 0
    kernels: dict[str, Kernel] = field(default_factory=dict)
    unfinished_launches: int = 0
    queues: list[tuple[str, ...]] = field(default_factory=list)
    """The platform, the library and the device of each."""


def read_report(report: str, run: Run) -> None:
    ended = False
    for kind, *fields in (line.split("\t") for line in report.splitlines()):
        if kind == "queue":
            run.queues.append(tuple(fields))
        elif kind == "kernel":
            kernel = run.kernels.setdefault(fields[0], Kernel())
            kernel.launches += int(fields[1])
            kernel.seconds += int(fields[2]) * 1e-9
        else:
            build, failed, unfinished = map(int, fields)
            if failed:
                raise Failure(f"{failed} of its launches failed")
            run.build += build * 1e-9
            run.unfinished_launches += unfinished
            ended = True
    if not run.queues:
        raise Failure("it made no queue, or its ICD loader does not support layers")
    if not ended:
        raise Failure("it ended without running its exit handlers")


class Runner:
    def __init__(self, scratch: Path, device: str, timeout: float) -> None:
        self.scratch, self.device, self.timeout = scratch, device, timeout
        self.layer = scratch / "layer.so"
        options = ["-O2", "-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete"]
        subprocess.run(["cc", *options, HERE / "layer.c", "-o", self.layer, "-ldl"], check=True)

    def new_home(self, platform: Platform) -> Path:
        """A folder for the platform's ICD file and its caches, which start empty."""
        home = Path(tempfile.mkdtemp(dir=self.scratch))
        (home / "vendors").mkdir()
        (home / "cache").mkdir()
        (home / "vendors/only.icd").write_text(platform.library + "\n")
        return home

    def identify(self, platform: Platform) -> None:
        probe = [sys.executable, str(HERE / "probe.py")]
        run = self.execute(platform, self.new_home(platform), probe, HERE, profile=False)
        platform.name, platform.loaded, platform.device = run.queues[0]

    def run(
        self, platform: Platform, home: Path, command: list[str], folder: Path, profile: bool
    ) -> Run:
        run = self.execute(platform, home, command, folder, profile)
        for name, loaded, _ in run.queues:
            if (name, loaded) != (platform.name, platform.loaded):
                raise Failure(f"it ran on {name} from {loaded} instead")
        if profile and not any(kernel.launches for kernel in run.kernels.values()):
            raise Failure(f"it ran no kernel{last_lines(run.output)}")
        return run

    def execute(
        self, platform: Platform, home: Path, command: list[str], folder: Path, profile: bool
    ) -> Run:
        report, log = home / "report", home / "output"
        report.write_text("")
        environment = dict(os.environ)
        for name in ["OCL_ICD_FILENAMES", "TREFOIL_CACHE_DIR", "POCL_CACHE_DIR", "COMPARE_PROFILE"]:
            environment.pop(name, None)
        environment |= {
            "OCL_ICD_VENDORS": f"{home}/vendors/",
            "OPENCL_LAYERS": str(self.layer),
            "XDG_CACHE_HOME": f"{home}/cache",
            "CUDA_CACHE_PATH": f"{home}/cache/cuda",
            "COMPARE_REPORT": str(report),
            "COMPARE_DEVICE_TYPE": str(DEVICE_TYPES[self.device]),
            **({"COMPARE_PROFILE": "1"} if profile else {}),
            **platform.variables,
        }
        # Python's own time limit polls, which blurs the wall time, and spares a script's children.
        limited = ["timeout", "--kill-after=5", str(self.timeout), *command]
        with log.open("wb") as sink:
            start = time.perf_counter()
            status = subprocess.call(
                limited,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
            )
            run = Run(time.perf_counter() - start, log.read_text(errors="replace"))
        if status != 0:
            cause = f"signal {-status}" if status < 0 else f"status {status}"
            cause = "the time limit" if 0 < self.timeout <= run.wall else cause
            raise Failure(f"it ended with {cause}{last_lines(run.output)}")
        read_report(report.read_text(), run)
        return run


def last_lines(output: str) -> str:
    return "".join(f"\n    {line[:200]}" for line in output.splitlines()[-10:])
