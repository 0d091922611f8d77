"""The benchmarks that need an NVIDIA GPU.

    python3 benches/gpu.py DEVCHECK FLOOR [NAME...]

FLOOR is a program that does the least that proves a CUDA device; docs/performance.md describes it.
"""

import os
import sys
import tempfile
from pathlib import Path

from measure import Run, Table


class Bench:
    def __init__(self, devcheck: str, floor: str, scratch: Path) -> None:
        self.devcheck, self.scratch, self.table = devcheck, scratch, Table()
        self.tuned_floor = Run([[floor]], {**os.environ, "CUDA_DEVICE_MAX_CONNECTIONS": "1"})
        self.plain_floor = Run([[floor]])

    def command(self, keys: str, backend: str = "cuda") -> list[str]:
        with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=self.scratch, delete=False) as file:
            file.write(f"backends: [{backend}]\nchecks:\n  gpus: {{{keys}}}\n")
        return [self.devcheck, file.name]

    def gate(self) -> None:
        ours = Run([self.command("")])
        self.table.ratio("A CUDA check against the tuned floor", ours, self.tuned_floor, 1.10, rounds=31)
        self.table.ratio("The same against the untuned floor", ours, self.plain_floor, 1.0, rounds=11)
        pytorch = Run([[sys.executable, "-c", "import torch; assert torch.ones(1, device='cuda').sum().item() == 1"]])
        self.table.ratio("The same against a PyTorch one-liner", ours, pytorch, 0.2, rounds=3)


def main() -> int:
    devcheck, floor, *names = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(devcheck, floor, Path(scratch))
        for name in names or ["gate"]:
            getattr(bench, name)()
    return 1 if bench.table.missed else 0


if __name__ == "__main__":
    sys.exit(main())
