"""Greedy decoding with a small random transformer on CUDA: until stdin ends, or a fixed count."""

import os
import select
import sys
import time

import torch

torch.manual_seed(1)
embed = torch.nn.Embedding(1000, 512).cuda()
block = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
model = torch.nn.TransformerEncoder(block, 6).cuda().eval()


@torch.inference_mode()
def decode(count):
    tokens = list(range(32))
    for _ in range(count):
        hidden = model(embed(torch.tensor([tokens[-32:]], device="cuda")))
        tokens.append((int((hidden[0, -1] @ embed.weight.T).argmax()) + len(tokens)) % 1000)
    return hash(tuple(tokens)) % 2**64


decode(500)
if "--forever" in sys.argv:
    print(f"thread {os.getpid()} host cpus 0\nready", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        decode(10)
start = time.perf_counter()
checksum = decode(1500)
print(f"decode {1500 / (time.perf_counter() - start):.2f} tok/s\nchecksum {checksum:x}")
