"""rustc writes XRay's sleds itself."""

import re

import pytest
from compiling import SOURCES, write
from support import LUGE, NATIVE, ROOT, luge, run
from traces import Trace

pytestmark = pytest.mark.full


@pytest.mark.parametrize("profile", ["dev", "release"])
def test_names_and_nesting_after_a_caught_panic(profile):
    write("Cargo.toml", '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n')
    write("src/main.rs", (SOURCES / "panic.rs").read_text())
    (documented,) = re.findall(r'RUSTFLAGS="(.*?)"', (ROOT / "docs/compilers.md").read_text())
    env = {"RUSTC_BOOTSTRAP": "1", "RUSTFLAGS": documented, "CARGO_TARGET_DIR": "target"}
    run("cargo", "build", "--offline", f"--profile={profile}", env=env)
    program = f"target/{profile.replace('dev', 'debug')}/app"

    assert NATIVE.record(program).stdout == "12 7 5\n"
    ours = re.compile(r"app::([a-z:]+!?)")
    stacks = [
        "/".join(found[1] for part in call.path.split("/") if (found := ours.fullmatch(part)))
        for call in Trace("luge.xray").calls
        if ours.fullmatch(call.name)
    ]
    number, unwound = "main/attempt/parser::number", "main/attempt/parser::number!"
    assert stacks == [
        "main",
        *["main/attempt", number, f"{number}/parser::digit", f"{number}/parser::digit"],
        *["main/attempt", unwound, f"{unwound}/parser::digit", f"{unwound}/parser::digit!"],
        "main/attempt/fallback",
        *["main/attempt", number, f"{number}/parser::digit"],
    ]
    assert " 0 faults" in luge("sleds", program).stdout


def test_a_static_program_is_told_to_link_the_runtime_and_then_is_traced():
    command = ["rustc", "-Zinstrument-xray=always", "-Ctarget-feature=+crt-static", "-o", "app"]
    env = {"RUSTC_BOOTSTRAP": "1"}
    run(*command, SOURCES / "panic.rs", env=env)
    assert "linked statically without Luge's runtime" in NATIVE.record("./app").stderr

    write("linker", f'#!/bin/sh\nexec {LUGE} cc gcc "$@"\n').chmod(0o755)
    run(*command, "-Clinker=./linker", SOURCES / "panic.rs", env=env)
    assert NATIVE.record("./app").stdout == "12 7 5\n"
    assert any(name.endswith("::attempt") for name in Trace("luge.xray").counts)
