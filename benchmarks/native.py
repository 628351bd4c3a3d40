"""Native code against the release and against the interpreter: the crawler, long chains, and a batch's memory."""

import tempfile

import numpy as np

from benchmarks.measure import Row, in_fresh_process
from benchmarks.release import CHECKOUT, RELEASE, unpacked_release

# It prints the CPU seconds of the first call, and the least of the next ones.
_PREDICT = """
import json, os, sys, time
import scipy.integrate
from linkwright import load, predict

os.environ["LINKWRIGHT_NATIVE"] = sys.argv[3]
scenario, times = load(sys.argv[1], json.loads(sys.argv[2])), []
for _ in range(int(sys.argv[4])):
    began = time.process_time()
    predict(scenario)
    times.append(time.process_time() - began)
print(json.dumps([times[0], min(times[1:])]))
"""

# It prints the CPU seconds of the first batch of so many gaits and of the second, and the process's peak in megabytes.
_BATCH = r"""
import json, re, sys, time
import numpy as np, scipy.integrate
from linkwright import load, predict_batch

scenario, times = load(sys.argv[1], json.loads(sys.argv[2])), []
vary = {"controller.amplitude": np.linspace(0.1, 0.8, int(sys.argv[3]))}
for _ in range(2):
    began = time.process_time()
    assert (predict_batch(scenario, vary).status == "ok").all()
    times.append(time.process_time() - began)
print(json.dumps([*times, int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]) / 1000]))
"""
_GAITS_OF_A_CHAIN = 128
_BYTES_OF_A_POINT = 8 * 18  # its 17 results and its amplitude


def _crawler_rows() -> list[Row]:
    crawler = _PREDICT, "sarrus-crawler", "{}", "auto", 4
    with tempfile.TemporaryDirectory() as cache, unpacked_release() as release:
        cold, _ = in_fresh_process(*crawler, cache=cache)
        turns = [
            [in_fresh_process(*crawler, cache=cache, folder=each) for each in (CHECKOUT, release)] for _ in range(2)
        ]
    (from_disk, again), (its_first, its_again) = np.min(turns, axis=0)
    return [
        Row(f"The crawler's predict, derived and compiled already / {RELEASE}", again, its_again, "s", "at most 0.1"),
        Row("The first in a process, with its code on disk", from_disk, its_first, "s", "none"),
        Row("The first in a process, compiling included", cold, its_first, "s", "below 1"),
    ]


def _chain_rows(links: int) -> list[Row]:
    swimmer = "n-link-swimmer", f'{{"parameters.links": {links}}}'
    with tempfile.TemporaryDirectory() as cache:
        first, again = in_fresh_process(_PREDICT, *swimmer, "auto", 4, cache=cache)
        first_interpreted, interpreted = in_fresh_process(_PREDICT, *swimmer, "never", 2, cache=cache)
        first_batch, batch, _ = in_fresh_process(_BATCH, *swimmer, _GAITS_OF_A_CHAIN, cache=cache)
    return [
        Row(f"{links} links: the first predict / interpreted", first, first_interpreted, "s", "about 1 at most"),
        Row(f"{links} links: a later one / interpreted", again, interpreted, "s", "none"),
        Row(
            f"{links} links: a point of a batch / an interpreted predict",
            batch / _GAITS_OF_A_CHAIN,
            interpreted,
            "s",
            "none",
        ),
        Row(f"{links} links: the first batch of {_GAITS_OF_A_CHAIN} / a later one", first_batch, batch, "s", "none"),
    ]


def _memory_row() -> Row:
    counts = 100_000, 1_000_000
    with tempfile.TemporaryDirectory() as cache:
        _, small, large = (
            in_fresh_process(_BATCH, "two-link-snake", '{"duration": 1}', count, cache=cache)[2]
            for count in (counts[0], *counts)  # the first fills the cache, since compiling takes memory too
        )
    results = _BYTES_OF_A_POINT * (counts[1] - counts[0]) / 1e6
    return Row("A batch's growth from 10⁵ to 10⁶ points / that of its arrays", large - small, results, "MB", "about 1")


def rows() -> list[Row]:
    return [*_crawler_rows(), *(row for links in (10, 30, 100) for row in _chain_rows(links)), _memory_row()]
