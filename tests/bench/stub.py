"""How fast the stub engine runs with the library, without it, and under its peers."""

import contextlib
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import rounds
from arms import CPUS, against_nothing, arm, command_against_nothing
from rounds import interleave, median, report, speed
from support import AUX, PLACECTL, STUB, cores, ctl, ctl_json, live_stub, started

SHORT, LONG = ("--prefill", "short"), ("--prefill", "long", "--idle-ms", 3000)
UNPINNED = ("--host-cpu", -1)


def peer_arms(engine):
    """Each peer at its best. None can tell threads apart, but likwid-pin goes by their order."""
    everything, rest = (",".join(map(str, cpus)) for cpus in (CPUS, CPUS[1:]))
    peers = {
        "taskset": ["taskset", "-c", everything],
        "hwloc-bind": ["hwloc-bind", "--cpubind", "machine:0", "--"],
        "likwid-pin": ["likwid-pin", "-q", "-s", "0x0", "-c", f"{CPUS[0]},{rest}"],
    }
    for name, prefix in peers.items():
        try:
            arm(*prefix, *engine, timeout=60)()
            yield name, arm(*prefix, *engine, timeout=60)
        except (OSError, AssertionError, subprocess.TimeoutExpired) as error:
            print(f"  {name} is left out: {str(error).splitlines()[-1][-60:]}")


def peers():
    """Decode, prefill and preemptions on the stub with a pinned host, side by side."""
    engine = (STUB, *SHORT, "--prefill-ms", 200, "--tokens", 600)
    arms = {"no placement": arm(*engine), "no placement (A/A)": arm(*engine)}
    arms |= {"source patch": arm(*engine, "--patch"), "libplace": arm(*engine, env=AUX)}
    results = interleave(arms | dict(peer_arms(engine)))
    none = results["no placement"]
    print(f"  {'':<20}{'tok/s':>8}{'ratio':>8}{'prefill ms':>12}{'ratio':>8}{'preemptions':>13}")
    for name, runs in results.items():
        print(
            f"  {name:<20}{median(runs, 'decode'):8.1f}{speed(runs, none, 'decode'):8.3f}"
            f"{median(runs, 'prefill'):12.1f}{speed(runs, none, 'prefill'):8.3f}"
            f"{median(runs, 'preemptions'):13.0f}"
        )
    ours = results.pop("libplace")
    for key in ("decode", "prefill"):
        lowest = min(speed(ours, runs, key) for runs in results.values())
        report(f"{key} / the best of the others", lowest, 0.98)
    # Other programs preempt the host too, a few times in a run.
    fewest = min(median(runs, "preemptions") for runs in results.values())
    report(
        "preemptions beyond the best of the others",
        median(ours, "preemptions") - fewest,
        at_most=10,
    )


def patch():
    """Against the source patch, on the stub with a pinned host."""
    for name, options in (("decode", ()), ("decode with a thread a token", ("--layer-threads",))):
        engine = (STUB, *options, "--tokens", 600)
        results = interleave(
            {"none": arm(*engine), "patch": arm(*engine, "--patch"), "ours": arm(*engine, env=AUX)}
        )
        report(f"{name} / patch", speed(results["ours"], results["patch"], "decode"), 0.98)
        report(f"{name} / no placement", speed(results["ours"], results["none"], "decode"))
        fewer = median(results["none"], "preemptions") / max(
            median(results["ours"], "preemptions"), 1
        )
        report(f"{name}: times fewer preemptions", fewer, 30)
    for name, options, gain in (
        ("short-lived prefill", SHORT, 1.6),
        ("first burst after idling", LONG, 1.4),
    ):
        results = interleave(
            {"patch": arm(STUB, *options, "--patch"), "ours": arm(STUB, *options, env=AUX)}
        )
        # The patch takes one CPU from the prefill, which costs half only on two.
        report(
            f"{name} / patch",
            speed(results["ours"], results["patch"], "prefill"),
            gain if len(CPUS) == 2 else 0.97,
        )
        report(
            f"decode after {name} / patch", speed(results["ours"], results["patch"], "decode"), 0.98
        )


def attach():
    """placectl attach against the preload, on the stub with a pinned host."""

    def decode(env, from_outside=False):
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            stub = stack.enter_context(live_stub("--serve", f"{folder}/s", env=env))
            if from_outside:
                stack.enter_context(started([PLACECTL, "attach", stub.pid]))
            request = arm(STUB, "--request", f"{folder}/s")
            request()
            return request()

    arms = {"preload": AUX, "again": AUX, "none": {}}
    arms = {name: partial(decode, env) for name, env in arms.items()}
    results = interleave(arms | {"attach": partial(decode, {}, from_outside=True)})
    ours, control = (
        speed(results[name], results["preload"], "decode") for name in ("attach", "again")
    )
    report("decode / the preload's", ours, 0.98, control=control)
    report("decode / no placement", speed(results["attach"], results["none"], "decode"))


def side_by_side(env):
    engine = arm(
        STUB,
        *UNPINNED,
        "--pool",
        max(len(cores()) // 2 - 2, 0),
        "--warmup-ms",
        0,
        "--tokens",
        1000,
        env=env,
    )

    def both():
        with ThreadPoolExecutor() as pool:
            first, second = pool.map(lambda start: start(), [engine, engine])
        return first | {"decode": first["decode"] + second["decode"]}

    return both


def harmless():
    """Everything on auto against no preload, on the unpinned stub."""
    workers = int(ctl("plan", "--print", "worker-count").stdout)
    for name, options, floors in (
        ("no pool", SHORT, {"decode": 0.97, "prefill": 0.97}),
        (f"spinning pool of {workers}", ("--pool", workers, "--tokens", 800), {"decode": 0.97}),
        (
            "the same with no GPU",
            ("--pool", workers, "--tokens", 800, "--route", "none"),
            {"decode": 0.97},
        ),
        ("first burst after idling", LONG, {"prefill": 0.93}),
    ):
        command_against_nothing(name, (STUB, *UNPINNED, *options), floors)
    against_nothing("two engines side by side", side_by_side, {"decode": 0.98})


def ab():
    """placectl ab finds the stub's gain, by restarts and live."""
    options = ("--rounds", max(rounds.ROUNDS, 9), "--metric", "([0-9.]+) tok/s")
    results = {"restarting": ctl_json("ab", *options, "--", STUB, timeout=900)}
    with tempfile.TemporaryDirectory() as folder, live_stub("--serve", f"{folder}/s") as stub:
        results["live"] = ctl_json(
            "ab", *options, "--pid", stub.pid, "--", STUB, "--request", f"{folder}/s", timeout=900
        )
    for mode, result in results.items():
        report(
            f"{mode}: ratio, '{result['verdict']}'",
            result["ratio"],
            control=result["control_ratio"],
        )
        report(f"{mode}: low end of the interval", result["low"], 1)
