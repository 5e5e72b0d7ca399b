"""What the tests of `args` and `libcalls` share."""

from support import PROGRAMS

SOURCES = PROGRAMS / "values"
UNKNOWN, UNREADABLE = "<unknown>", "<unreadable>"


def values_of(call):
    """Without what Luge says of the call itself."""
    own = ("clipped", "abandoned", "lower_bound", "blocked_ns", "preempted_ns", "faults")
    return {name: value for name, value in call.args.items() if not name.endswith(own)}


def all_values(trace, name):
    return [values_of(call) for call in trace.named(name)]
