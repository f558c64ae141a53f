"""The benchmark's command line. docs/measurements.md has the method."""

import argparse
import itertools
import json
import os
import platform
import signal
import sys
import unittest
from pathlib import Path

import gpu
import light
import overhead
import rounds
import soak
import stub
import tables
import turns
from cells import ARMS, CROWDED, ROWS, SCENES, SLICES, USUAL_ARMS
from support import use_two_cores

SECTIONS = {
    section.__name__: section
    for section in (
        *(stub.peers, stub.patch, stub.attach, stub.harmless, stub.ab, light.light, light.stress),
        *(overhead.launch, overhead.create, overhead.start, overhead.resting),
        *(overhead.crowd, overhead.metrics, overhead.imports, overhead.planning),
        *(gpu.gpu, gpu.opencl, soak.soak),
    )
}


def positive(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError("expected a number above 0")
    return float(text)


def parse() -> argparse.Namespace:
    slices = [f"  {name:<11}{' '.join(r)}: {' '.join(s)}" for name, (r, s) in SLICES.items()]
    sections = [f"  {name:<11}{section.__doc__}" for name, section in SECTIONS.items()]
    lists = [f"rows: {' '.join(ROWS)}", f"scenes: {' '.join(SCENES)}", f"arms: {' '.join(ARMS)}"]
    parser = argparse.ArgumentParser(
        prog="scripts/bench.sh",
        description="Measures libplace. Rows run in every scene that is named, on two cores.\n"
        f"Arms run beside plain and libplace, and are {' '.join(USUAL_ARMS)} if none is named.",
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


def print_tables(cells: list[dict], *kinds: object) -> None:
    for kind in kinds:
        print("", *kind(cells), sep="\n")
    print(f"\nA/A is within 3% in {sum(map(tables.resolved, cells))} of {len(cells)} cells.")


def saved_cells(path: Path) -> list[dict]:
    """The last measurement of each cell."""
    try:
        cells = map(json.loads, path.read_text().splitlines())
        return list({(cell["row"], cell["scene"]): cell for cell in cells}.values())
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path} holds no saved cells: {error}")


def measure_cells(chosen: list[tuple[str, str]], arguments: argparse.Namespace) -> None:
    use_two_cores()
    arms = among(ARMS, ["plain", "libplace", *(among(ARMS, arguments.names) or USUAL_ARMS)])
    cells, failed = [], []
    print(f"\n{tables.heading(tables.COLUMNS)}", flush=True)
    for row, scene in chosen:
        try:
            cell = turns.measure(ROWS[row], SCENES[scene], arms, arguments.rounds, arguments.turn)
        except unittest.SkipTest as reason:
            print(f"{row}, {scene}: skipped: {reason}", file=sys.stderr)
            continue
        except (AssertionError, OSError) as error:
            print(f"{row}, {scene}: failed: {error}", file=sys.stderr)
            failed.append(f"{row}, {scene}")
            continue
        cells.append({"row": row, "scene": scene} | cell)
        print(tables.summary_line(cells[-1]), flush=True)
        if arguments.save:
            print(json.dumps(cells[-1]), file=arguments.save, flush=True)
    print_tables(cells, tables.by_arm)
    if failed:
        sys.exit(f"These cells failed: {'; '.join(failed)}")


def main() -> None:
    arguments = parse()
    sections = among(SECTIONS, arguments.names)
    names = arguments.names
    if not sections and not among(SLICES | ROWS, names) and not arguments.tables:
        names = [*names, "headline"]
    chosen = chosen_cells(names)
    if arguments.needs:
        print("needs:", *{ROWS[row].engine for row, _ in chosen}, *sections)
        return
    if arguments.tables:
        print_tables(saved_cells(arguments.tables), tables.grid, tables.summary, tables.by_arm)
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that engines are ended
    rounds.ROUNDS, soak.MINUTES = arguments.rounds, arguments.minutes
    print(
        f"{len(os.sched_getaffinity(0))} CPUs, Linux {platform.release()}, {rounds.ROUNDS} rounds"
    )
    for name in sections:
        print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
        SECTIONS[name]()
    if sections:
        print(f"\nTargets missed: {'; '.join(rounds.missed) or 'none'}")
    if chosen:
        measure_cells(chosen, arguments)


main()
