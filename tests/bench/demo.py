"""llama-server at its default count, with busy programs on half of the cores."""

import contextlib

import loads
import servers
from support import PLACECTL, cores, ctl

with contextlib.ExitStack() as neighbours:
    count = max(len(cores()) // 2, 1)
    print(f"Beside {count} busy program{'s' * (count > 1)}:")
    for _ in range(count):
        neighbours.enter_context(loads.neighbour())
    for before in ((), (PLACECTL, "run", "--")):
        with servers.llama(None, before) as server:
            server.decode(16)
            tokens, seconds = server.decode(64)
            command = "placectl run -- llama-server" if before else "llama-server"
            print(f"  {command:<30}{tokens / seconds:6.1f} tok/s")
            if before:
                print(f"  {ctl('status', server.pid).stdout.splitlines()[1]}")
