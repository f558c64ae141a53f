"""One rank under torchrun: computes with a pool of two, and then says where its main thread is."""

import os

import torch
import workload

torch.set_num_threads(2)
matrix = torch.ones(512, 512)
workload.repeat(lambda: matrix @ matrix, 4)
with open("/proc/self/status") as status:
    mask = next(line for line in status if line.startswith("Cpus_allowed_list")).split()[1]
os.write(1, f"rank {os.environ['LOCAL_RANK']} cpus {mask}\n".encode())
