"""Interleaved rounds, and how their results are printed."""

import random
import statistics

ROUNDS = 9
missed = []


def interleave(arms, rounds=None):
    """Calls each arm once a round, in shuffled order. Returns each arm's list of results."""
    results = {name: [] for name in arms}
    for _ in range(rounds or ROUNDS):
        for name in random.sample(list(arms), len(arms)):
            results[name].append(arms[name]())
    checksums = {run.get("checksum") for runs in results.values() for run in runs}
    if len(checksums) != 1:
        raise SystemExit(f"the outputs differ: {checksums}")
    return results


def median(runs, key):
    return statistics.median(run[key] for run in runs)


def ratio(runs, others, key):
    """The median of the rounds' ratios."""
    return statistics.median(a[key] / b[key] for a, b in zip(runs, others, strict=True))


def speed(runs, others, key):
    """As ratio, but above 1 is faster for a time too."""
    return ratio(runs, others, key) if key == "decode" else ratio(others, runs, key)


def report(what, value, at_least=None, at_most=None, control=None):
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f">= {at_least}" if at_least is not None else f"<= {at_most}" if at_most else ""
    verdict = "" if not target else "met" if met else "MISSED"
    noise = f"A/A {control:.3f}" if control else ""
    print(f"  {what:<54}{value:9.3f}  {noise:<10}{target:>8} {verdict}".rstrip(), flush=True)
    if not met:
        missed.append(what)
