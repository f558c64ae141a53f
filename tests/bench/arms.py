"""An engine as an arm of a comparison, and the comparison with no preload."""

import os

from rounds import interleave, report, speed
from support import ALL_AUTO, cores, run, stub_report

CPUS = sorted(os.sched_getaffinity(0))
TWO = cores()[:2]
ENVIRONMENTS = {"none": {}, "auto": ALL_AUTO, "again": {}}


def on_two_cpus(section):
    def confined():
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, TWO)
        try:
            section()
        finally:
            os.sched_setaffinity(0, before)

    confined.__name__, confined.__doc__ = section.__name__, section.__doc__
    return confined


def arm(*command, env=None, timeout=120):
    return lambda: stub_report(run(command, env, timeout=timeout).stdout)


def against_nothing(name, make_arm, floors):
    results = interleave({which: make_arm(env) for which, env in ENVIRONMENTS.items()})
    for key, floor in floors.items():
        control = speed(results["again"], results["none"], key)
        report(
            f"{name}: {key}", speed(results["auto"], results["none"], key), floor, control=control
        )
    return results


def command_against_nothing(name, command, floors):
    return against_nothing(name, lambda env: arm(*command, env=env), floors)
