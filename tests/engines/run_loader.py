"""A small transformer on the CPU, with prompts that come from DataLoader workers."""

import os

import torch
import workload


class Prompts(torch.utils.data.IterableDataset):
    def __iter__(self):
        prompt = torch.randn(256, 512, generator=torch.Generator().manual_seed(2))
        with open("/proc/self/status") as status:
            mask = next(line for line in status if line.startswith("Cpus_allowed_list"))
        os.write(2, f"loader {mask.split()[1]}\n".encode())
        while True:
            yield prompt


torch.manual_seed(1)
torch.set_grad_enabled(False)
block = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
model = torch.nn.TransformerEncoder(block, 4).eval()
token = torch.randn(1, 4, 512)
workload.repeat(lambda: model(token), 1)  # the workers are forked from a running engine
loader = iter(torch.utils.data.DataLoader(Prompts(), num_workers=2, multiprocessing_context="fork"))
workload.main(lambda: model(next(loader)).numpy(), lambda: model(token).numpy())
