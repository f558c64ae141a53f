"""The benchmark's command line. docs/measurements.md has the method."""

import argparse
import itertools
import json
import os
import platform
import re
import signal
import sys
import time
import unittest
from pathlib import Path

import advice
import chart
import gpu
import light
import overhead
import rounds
import soak
import stub
import tables
import targets
import turns
from cells import ARMS, CROWDED, ROWS, SCENES, SLICES, WHOLE_MACHINE, arm_names
from support import use_two_cores

SECTIONS = {
    section.__name__: section
    for section in (
        *(stub.peers, stub.patch, stub.attach, stub.harmless, stub.ab, light.light, light.stress),
        *(overhead.launch, overhead.create, overhead.start, overhead.resting),
        *(overhead.crowd, overhead.metrics, overhead.imports, overhead.planning),
        *(gpu.polling, gpu.opencl, soak.soak),
    )
}


def positive(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError("expected a number above 0")
    return float(text)


def parse() -> argparse.Namespace:
    slices = [f"  {name:<13}{' '.join(r)}: {' '.join(s)}" for name, (r, s) in SLICES.items()]
    sections = [f"  {name:<13}{section.__doc__}" for name, section in SECTIONS.items()]
    lists = [f"rows: {' '.join(ROWS)}", f"scenes: {' '.join(SCENES)}", f"arms: {' '.join(ARMS)}"]
    parser = argparse.ArgumentParser(
        prog="scripts/bench.sh",
        description="Measures libplace. Rows run in every scene that is named, on two cores,\n"
        "but on all of them in a scene that begins with machine-.\n"
        "Arms run beside plain and libplace; if none is named, those run that can win the scene.\n"
        "The exit status is 1 if a target is missed or a cell fails, and else 3 if a cell is too\n"
        "noisy to tell.",
        epilog="\n".join([*lists, "slices:", *slices, "sections:", *sections]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a slice, row, scene, arm or section")
    add("--rounds", type=int, default=rounds.ROUNDS, help="turns for each arm (%(default)s)")
    add("--turn", type=positive, default=0.3, help="seconds counted in a turn (%(default)s)")
    add("--minutes", type=positive, default=soak.MINUTES, help="for soak (%(default)s)")
    add("--save", type=argparse.FileType("a"), metavar="FILE", help="append the cells to FILE")
    add("--tables", type=Path, metavar="FILE", help="print FILE's tables, and measure nothing")
    add("--chart", type=Path, metavar="SVG", help="with --tables, also draw latency against load")
    add("--doctor", action="store_true", help="in each cell, follow doctor's advice instead")
    add("--needs", action="store_true", help="print what has to be installed, and measure nothing")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - {*SLICES, *ROWS, *SCENES, *ARMS, *SECTIONS}:
        parser.error(f"unknown name: {', '.join(unknown)}")
    if arguments.rounds < 1:
        parser.error("--rounds: expected 1 or more")
    return arguments


def among(table: dict, names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name in table]


def chosen_cells(names: list[str]) -> list[tuple[str, str]]:
    """Scenes that are named replace a slice's own."""
    slices = [SLICES[name] for name in among(SLICES, names)]
    slices.append((among(ROWS, names), ["idle", *CROWDED]))
    named = among(SCENES, names)
    return [cell for rows, own in slices for cell in itertools.product(rows, named or own)]


def processor() -> str:
    """The CPU's maker and model. MKL, for one, chooses its code by the maker."""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M))
    maker = facts.get("vendor_id") or f"implementer {facts.get('CPU implementer', 'unknown')}"
    return f"{facts.get('model name', platform.machine())} ({maker})"


def print_tables(cells: list[dict], of_rates: list, of_latencies: list) -> None:
    for kinds, open_loop in (of_rates, False), (of_latencies, True):
        if alike := [cell for cell in cells if bool(SCENES[cell["scene"]].offered) == open_loop]:
            for kind in kinds:
                print("", *kind(alike), sep="\n")
    processors = sorted({cell.get("processor", "a CPU that was not recorded") for cell in cells})
    if cells:
        print(f"\nMeasured on {' and '.join(processors)}.", end=" ")
        print(f"{sum(map(targets.resolved, cells))} of {len(cells)} cells are resolved.")


def saved_cells(path: Path) -> list[dict]:
    """The last measurement of each cell."""
    try:
        cells = map(json.loads, path.read_text().splitlines())
        return list({(cell["row"], cell["scene"]): cell for cell in cells}.values())
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path} holds no saved cells: {error}")


def measure_cell(row: str, scene: str, arguments: argparse.Namespace) -> dict:
    arms = arm_names(ROWS[row], SCENES[scene], among(ARMS, arguments.names))
    start = time.monotonic()
    cell = turns.measure(ROWS[row], SCENES[scene], arms, arguments.rounds, arguments.turn)
    seconds = round(time.monotonic() - start, 1)
    return {"row": row, "scene": scene, "processor": processor(), "seconds": seconds} | cell


def measure_cells(
    chosen: list[tuple[str, str]], arguments: argparse.Namespace
) -> tuple[list[dict], list[str]]:
    """Returns the cells that were measured, and the names of those that failed."""
    everywhere = os.sched_getaffinity(0)
    cells, failed, shown = [], [], None
    for row, scene in chosen:
        os.sched_setaffinity(0, everywhere)
        if scene not in WHOLE_MACHINE:
            use_two_cores()
        try:
            cells.append(measure_cell(row, scene, arguments))
        except unittest.SkipTest as reason:
            print(f"{row}, {scene}: skipped: {reason}", file=sys.stderr)
            continue
        except (AssertionError, OSError) as error:
            print(f"{row}, {scene}: failed: {error}", file=sys.stderr)
            failed.append(f"{row}, {scene}")
            continue
        table = tables.latency_summary if SCENES[scene].offered else tables.summary
        heading, line = table(cells[-1:])
        print(line if heading == shown else f"\n{heading}\n{line}", flush=True)
        shown = heading
        if arguments.save:
            print(json.dumps(cells[-1]), file=arguments.save, flush=True)
    print_tables(cells, [tables.by_arm], [tables.latency_by_arm])
    return cells, failed


def follow_advice(chosen: list[tuple[str, str]]) -> list[str]:
    """Returns the cells in which the advice lost speed, or did not stop."""
    use_two_cores()
    print(tables.heading(["Runtime", "Scene", "doctor's first fix", "Gain", "Then"]))
    failed = []
    for row, scene in chosen:
        outcome = advice.follow(ROWS[row], SCENES[scene], rounds.ROUNDS)
        titles = [ROWS[row].title, SCENES[scene].title]
        print(tables.line([*titles, *advice.describe(outcome)]), flush=True)
        if outcome.after or (outcome.gain or 1) < 1:
            failed.append(f"{row}, {scene}")
    return failed


def conclude(cells: list[dict], failed: list[str]) -> int:
    """Prints what was not met, and returns the exit status."""
    missed = rounds.missed + targets.with_verdict(cells, targets.MISSED)
    unresolved = targets.with_verdict(cells, targets.UNRESOLVED)
    lists = {"Targets missed": missed, "Unresolved": unresolved, "Cells that failed": failed}
    for title, names in lists.items():
        print(f"\n{title}:", *(names or ["none"]), sep="\n  " if names else " ")
    return 1 if missed or failed else 3 if unresolved else 0


def main() -> int:
    arguments = parse()
    sections = among(SECTIONS, arguments.names)
    names = arguments.names
    if not sections and not among(SLICES | ROWS, names) and not arguments.tables:
        names = [*names, "headline"]
    chosen = chosen_cells(names)
    if arguments.needs:
        print("needs:", *{ROWS[row].engine for row, _ in chosen}, *sections)
        return 0
    if arguments.tables:
        cells = saved_cells(arguments.tables)
        of_rates = [tables.grid, tables.summary, tables.by_arm]
        print_tables(cells, of_rates, [tables.latency_summary, tables.latency_by_arm])
        if arguments.chart:
            arguments.chart.write_text(chart.draw(cells))
        return conclude(cells, [])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that engines are ended
    rounds.ROUNDS, soak.MINUTES = arguments.rounds, arguments.minutes
    cpus = f"{len(os.sched_getaffinity(0))} CPUs of {processor()}"
    print(f"{cpus}, Linux {platform.release()}, {rounds.ROUNDS} rounds")
    for name in sections:
        print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
        SECTIONS[name]()
    if arguments.doctor:
        return conclude([], follow_advice(chosen))
    cells, failed = measure_cells(chosen, arguments) if chosen else ([], [])
    return conclude(cells, failed)


sys.exit(main())
