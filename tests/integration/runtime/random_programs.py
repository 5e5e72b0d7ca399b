"""Writes random C++ programs, and works out the trace that each must give."""

import random
from dataclasses import dataclass, field

FUNCTIONS = 24
THREADS = 3
FUEL = 400

PRELUDE = """
#include "scenario.h"
#include <setjmp.h>
#ifdef __clang__
#define JUMP [[clang::musttail]] return
#else
#define JUMP return
#endif
static __thread unsigned state, fuel;
static __thread jmp_buf *landing;
static unsigned threads_started;
LEAF(cleanup)
struct Guard { LUGE_NO_TRACE ~Guard() { cleanup(); KEEP(); } };
// True once in `odds` times, until the fuel is spent.
UNTRACED bool chance(unsigned odds) {
    state = state * 1103515245 + 12345;
    return fuel && (state >> 16) % odds == 0 && fuel--;
}
"""


class Left(Exception):
    """The program throws or jumps."""


@dataclass
class Function:
    name: str
    traced: bool
    guarded: bool = False
    frame_size: int = 0
    steps: list = field(default_factory=list)  # (kind, odds, callee)
    tail: "Function | None" = None


class RandomProgram:
    """Functions call only later ones or themselves. Odd seeds throw; even ones use longjmp."""

    def __init__(self, seed):
        pick = random.Random(seed)
        self.name, self.throws = f"seed{seed}", seed % 2 == 1
        self.functions = [Function(f"s{seed}_f{i}", pick.random() < 0.85) for i in range(FUNCTIONS)]
        for i, function in enumerate(self.functions):
            kinds = ["call"] * 4 + ["leave", "catch", "catch", "scope" if self.throws else "call"]
            if i + 1 < FUNCTIONS and pick.random() < 0.3:
                function.tail = pick.choice(self.functions[i + 1 :])
                kinds = ["call", "call", "leave"]
            else:
                function.guarded = self.throws and pick.random() < 0.2
                function.frame_size = pick.choice([0, 0, 8, 200, 5000])
            for _ in range(pick.randrange(5)):
                kind, callee = pick.choice(kinds), pick.choice(self.functions[i:])
                odds = 4 if kind == "leave" or callee is function else pick.choice([1, 1, 2])
                function.steps.append((kind, odds, callee))

    def catching(self, call):
        if self.throws:
            return f"try {{ {call} }} catch (int) {{}}"
        return (
            "jmp_buf here, *volatile outer = landing; landing = &here; "
            f"if (!_setjmp(here)) {call} landing = outer;"
        )

    def definition(self, function):
        lines = ["Guard guard;"] if function.guarded else []
        if function.frame_size:
            lines.append(f"volatile char frame[{function.frame_size}]; frame[0] = 0;")
        for kind, odds, callee in function.steps:
            call = f"{callee.name}();"
            action = {
                "call": call,
                "leave": "throw 1;" if self.throws else "_longjmp(*landing, 1);",
                "catch": self.catching(call),
                "scope": f'LUGE_SCOPE("scope", nullptr); {call}',
            }[kind]
            lines.append(f"if (chance({odds})) {{ {action} KEEP(); }}")
        lines.append(f"JUMP {function.tail.name}();" if function.tail else "KEEP();")
        return f"{self.declaration(function)} {{\n    " + "\n    ".join(lines) + "\n}\n"

    @staticmethod
    def declaration(function):
        return f"TRACED {'' if function.traced else 'LUGE_NO_TRACE'} void {function.name}()"

    def source(self):
        roots = "".join(f"    {{ {self.catching(f'{f.name}();')} }}\n" for f in self.functions[:12])
        return (
            "".join(f"{self.declaration(function)};\n" for function in self.functions)
            + "".join(map(self.definition, self.functions))
            + f"UNTRACED void *run_{self.name}(void *) {{\n"
            + f"    state = COUNT(threads_started); fuel = {FUEL};\n{roots}"
            + "    return nullptr;\n}\n"
            + f"SCENARIO({self.name}) {{ run_threads({THREADS}, run_{self.name}); }}\n"
        )

    def expected(self):
        """For each thread, its calls in order, as [depth, label]."""
        return sorted(Thread(number).run(self.functions[:12]) for number in range(1, THREADS + 1))


class Thread:
    def __init__(self, number):
        self.state, self.fuel, self.calls = number, FUEL, []

    def chance(self, odds):
        self.state = (self.state * 1103515245 + 12345) % 2**32
        taken = self.fuel > 0 and (self.state >> 16) % odds == 0
        self.fuel -= taken
        return taken

    def run(self, roots):
        for root in roots:
            self.step("catch", root, 0)
        return self.calls

    def step(self, kind, callee, depth):
        if kind == "leave":
            raise Left
        if kind == "scope":
            self.calls.append([depth, "scope"])
        try:
            self.call(callee, depth + (kind == "scope"))
        except Left:
            if kind != "catch":
                raise

    def call(self, function, depth, jumpers=()):
        """`jumpers` are the records of the traced calls whose jumps have led here."""
        if not function.traced:
            depth, jumpers = depth - len(jumpers), ()
        else:
            self.calls.append([depth, function.name])
            jumpers = (*jumpers, self.calls[-1])
        try:
            for kind, odds, callee in function.steps:
                if self.chance(odds):
                    self.step(kind, callee, depth + function.traced)
        except Left:
            for record in jumpers:
                record[1] += "!"
            raise
        finally:
            if function.guarded:
                self.calls.append([depth + function.traced, "cleanup"])
        if function.tail:
            self.call(function.tail, depth + function.traced, jumpers)
