"""One rank under torchrun: computes, and says what it has."""

import os

import torch
import workload

matrix = torch.ones(512, 512)
workload.repeat(lambda: matrix @ matrix, 2)
with open("/proc/self/status") as status:
    mask = next(line for line in status if line.startswith("Cpus_allowed_list")).split()[1]
os.write(1, f"cpus {mask} threads {torch.get_num_threads()}\n".encode())
