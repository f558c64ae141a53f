"""Usage: run_generated.py FOLDER WAY. Runs what Inductor generates; FOLDER keeps the package.

Prints PyTorch's count, and how far each kind of code is from the eager result. If WAY is
"openmp-first", OpenMP is loaded before PyTorch, so that its default count can be lowered.
"""

import ctypes
import importlib.util
import json
import sys
from pathlib import Path

if sys.argv[2] == "openmp-first":
    libraries = Path(importlib.util.find_spec("torch").origin).with_name("lib")
    ctypes.CDLL(next(libraries.glob("libgomp*")))

import torch
import torch._inductor.codecache  # 2.10 loads no package without it

# Inductor's own matrix product divides its work by the thread count.
AUTOTUNE = {"max_autotune": True, "max_autotune_gemm_backends": "CPP", "freezing": True}


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(256, 512)

    def forward(self, rows):
        product = self.linear(rows).relu()
        return product - product.mean()


def packaged(model, rows):
    path = f"{sys.argv[1]}/model.pt2"
    if not Path(path).exists():
        exported = torch.export.export(model, (rows,))
        torch._inductor.aoti_compile_and_package(exported, package_path=path)
    return torch._inductor.aoti_load_package(path)


def main():
    torch.manual_seed(0)
    model, rows = Model().eval(), torch.randn(512, 256)
    with torch.no_grad(), torch._inductor.config.patch(AUTOTUNE):
        kinds = {"package": packaged(model, rows), "compiled": torch.compile(model)}
        errors = {name: float((run(rows) - model(rows)).abs().max()) for name, run in kinds.items()}
    print(json.dumps({"threads": torch.get_num_threads(), "errors": errors}))


if __name__ == "__main__":
    main()
