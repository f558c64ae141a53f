"""Forks DataLoader workers from an engine that is computing. Each says which CPUs it has."""

import os

import torch
import workload


class Masks(torch.utils.data.IterableDataset):
    def __iter__(self):
        with open("/proc/self/status") as status:
            mask = next(line for line in status if line.startswith("Cpus_allowed_list"))
        os.write(2, f"loader {mask.split()[1]}\n".encode())
        yield torch.ones(64, 64) @ torch.ones(64, 64)


matrix = torch.ones(512, 512)
workload.repeat(lambda: matrix @ matrix, 1)
list(torch.utils.data.DataLoader(Masks(), num_workers=2, multiprocessing_context="fork"))
