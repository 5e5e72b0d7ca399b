"""Writes random C programs that count their own calls. They vary the shapes of machine code."""

import random

FUNCTIONS = 60

PRELUDE = f"""
#include <alloca.h>
#include <stdio.h>
#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
static unsigned long hits[{FUNCTIONS}];
static volatile unsigned zero;
static int fuel;
extern unsigned (*table[])(unsigned);
"""


class Writer:
    def __init__(self, seed):
        self.pick = random.Random(seed)

    def call(self, index, argument="x"):
        """Of a later function, so that the program ends."""
        if index + 1 == FUNCTIONS:
            return argument
        callee = self.pick.randrange(index + 1, FUNCTIONS)
        return self.pick.choice([f"f{callee}"] * 3 + [f"table[{callee} + zero]"]) + f"({argument})"

    def value(self, index):
        constant = self.pick.randrange(1, 300)
        call = self.call(index, f"x + {constant}")
        return self.pick.choice(["x", "0", f"x * {constant}", call, call, f"{call} ^ x"])

    def switch(self, index):
        count = self.pick.randrange(5, 12)
        actions = ["return {};", "x += {}; break;", "x ^= {};"]
        cases = (self.pick.choice(actions).format(self.value(index)) for _ in range(count))
        last = self.pick.choice(["break;", "__builtin_unreachable();"])
        body = " ".join(f"case {n}: {action}" for n, action in enumerate(cases))
        return f"switch (x % {count}) {{ {body} break; default: {last} }}"

    def computed_goto(self, index, name):
        step = f"goto *{name}[n-- ? x % 2 : 2];"
        return (
            f"{{ static void *const {name}[] = {{&&{name}a, &&{name}b, &&{name}c}}; int n = 3; "
            f"{step} {name}a: x = x * 5 + 1; {step} {name}b: x = {self.value(index)}; {step} "
            f"{name}c:; }}"
        )

    def statement(self, index, number):
        value, odds = self.value(index), self.pick.randrange(2, 5)
        return self.pick.choice(
            [
                f"if (x % {odds} == 0) return {value};",
                f"if (x % {odds} == 1) x += {value};",
                f"if (__builtin_expect(x % {odds} == 0, 0)) return rare(x) + ({value});",
                f"if (x % {odds} == 0) return rare(x);",
                f"for (unsigned n = x % 3; n; n--) x += {value};",
                "{ volatile unsigned a[6]; a[x % 6] = x; a[5] = 3; x += a[x % 6]; }",
                f"{{ volatile char *a = alloca(x % 64 + 1); *a = 1; x += {value}; x += *a; }}",
                f"{{ double d = x * 0.5; x += {value}; x += (unsigned)d; }}",
                self.switch(index),
                self.computed_goto(index, f"labels{number}"),
            ]
        )

    def function(self, index):
        lines = [f"hits[{index}]++;"]
        if self.pick.random() < 0.8:
            lines.append("if (fuel-- < 0) return x;")
            lines += [self.statement(index, number) for number in range(self.pick.randrange(4))]
        lines.append(f"return {self.value(index)};")
        return f"unsigned f{index}(unsigned x) {{\n    " + "\n    ".join(lines) + "\n}\n"


def source(seed):
    """The program prints a checksum, and then each function's name and calls."""
    writer, numbers = Writer(seed), range(FUNCTIONS)
    linkage = ["static", "", "__attribute__((cold))"]
    return (
        PRELUDE
        + "".join(f"{writer.pick.choice(linkage)} KEPT unsigned f{i}(unsigned);\n" for i in numbers)
        + "KEPT __attribute__((cold)) unsigned rare(unsigned x) { return x + zero; }\n"
        + "".join(map(writer.function, numbers))
        + f"unsigned (*table[])(unsigned) = {{{', '.join(f'f{i}' for i in numbers)}}};\n"
        + f"""
int main(void) {{
    unsigned sum = 0;
    for (unsigned i = 0; i < {FUNCTIONS} * 12; i++)
        fuel = 20, sum = sum * 31 + table[i % {FUNCTIONS}](sum + i);
    printf("sum=%u\\n", sum);
    for (int i = 0; i < {FUNCTIONS}; i++)
        printf("f%d=%lu\\n", i, hits[i]);
}}
"""
    )
