"""The self times of `fast` and of exact mode, against `perf record` on the plain build."""

import json
from collections import Counter

from harness import DUKTAPE_SCRIPT, Row, best, duktape
from support import LUGE, luge, run

from runtime import documents, options

HEAVIEST = 10


def sampled_ms(program, arguments):
    """Each of the program's own functions' self time."""
    sampling = ["-e", "cpu-clock", "-F", 20_000, "-o", "samples"]
    run("perf", "record", *sampling, program, *arguments, timeout=600)
    fields = ["--dsos", program.name, "--fields", "period,sym", "-t", "|", "--no-demangle"]
    times = Counter()
    for line in run(
        "perf", "report", "-i", "samples", "--stdio", "-q", *fields
    ).stdout.splitlines():
        if line.strip():
            period, symbol = line.split("|")[:2]
            times[symbol.split()[-1]] += int(period) / 1e6
    return times


def traced_ms(mode, command, outer, rounds):
    """The same from the last rounds, which the ring keeps, scaled up to all of them."""
    run(*options(f"ring=64M {mode}"), *command, timeout=600)
    times, kept = Counter(), 0
    for row in json.loads(luge("report", "-f", "json").stdout)["rows"]:
        times[row["symbol"]] += row["self_cpu_ns"] / 1e6
        if row["symbol"] == outer:
            kept = row["calls"] - row["clipped_calls"] / 2
    return {symbol: time * rounds / kept for symbol, time in times.items()}


def shares(times):
    whole = sum(times.values())
    return {symbol: 100 * time / whole for symbol, time in times.items()}


def compare(name, make, arguments, outer):
    """The last argument is a number of rounds, and `outer` is called once in each."""
    truth = sampled_ms(make("plain"), arguments)
    heaviest = [symbol for symbol, _ in truth.most_common(HEAVIEST)]
    command = [make("luge"), *arguments]
    modes = [traced_ms(mode, command, outer, arguments[-1]) for mode in ("fast", "")]
    for what, unit, view in ("self times", "ms", dict), ("shares", "points", shares):
        fast, exact = (
            sum(abs(view(times).get(symbol, 0) - view(truth)[symbol]) for symbol in heaviest)
            for times in modes
        )
        work = f"{name} under `fast`: the ten heaviest functions' {what}, off from `perf`'s"
        yield Row(work, unit, fast, "exact mode", exact, at_most=1)


def bench_duktape():
    yield from compare("Duktape", duktape, [DUKTAPE_SCRIPT, 400], "duk_bi_json_object_parse")


def bench_documents():
    yield from compare("JSON for Modern C++", documents, [400], "one_round")


def bench_reading():
    for log, flags in ("fast", ["--fast"]), ("exact", []):
        luge("record", *flags, "-o", log, "--", duktape("luge"), DUKTAPE_SCRIPT, 25)
    fast, exact = (t.cpu * 1e3 for t in best([LUGE, "report", "fast"], [LUGE, "report", "exact"]))
    yield Row("`report` of a `fast` log, 10 M events", "ms", fast, "exact", exact, at_most=2)
