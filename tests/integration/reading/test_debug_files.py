"""A stripped program's names, from each place where gdb would find them."""

import functools
import http.server
import lzma
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from reading import Converted
from scenarios import Program
from support import luge, run

SOURCE = """
#define KEEP __attribute__((noinline))
KEEP static int helper(int x) { return x + 1; }
KEEP int exported(int x) { return 2 * helper(x); }
int main(int n, char **v) { return !exported(n); }
"""
NAMES = ["main", "exported", "helper"]


def build(target, *flags, source=SOURCE):
    """Leaves bin/app, stripped, and its symbols in app.full, where nothing looks."""
    Path("bin").mkdir(exist_ok=True)
    Path("app.c").write_text(source)
    target.build(Path("app.c").resolve(), "-g", "-Wl,--build-id", *flags, output="bin/app")
    run("objcopy", "--only-keep-debug", "bin/app", "app.full")
    run("strip", "bin/app")


def place(path, content=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content or Path("app.full").read_bytes())


def link_as(name):
    shutil.copy("app.full", name)
    run("objcopy", f"--add-gnu-debuglink={name}", "bin/app")
    os.remove(name)


def build_id():
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", "bin/app").stdout)[1]


def record():
    luge("record", "--", "bin/app")


def named(*flags, **options):
    return [name for name in Converted(*flags, **options).names if "+0x" not in name]


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_debug_link_is_followed_to_each_folder(native, flag):
    build(native, flag)
    link_as("linked")
    record()
    assert named("--debug-dir", "global") == []
    for folder in ["bin", "bin/.debug", f"global{os.getcwd()}/bin", "global"]:
        place(f"{folder}/linked")
        assert named("--debug-dir", "global") == NAMES, folder
        os.remove(f"{folder}/linked")


def test_without_a_build_id_the_checksum_must_match(native):
    build(native, "-Wl,--build-id=none")
    link_as("linked")
    record()
    place("bin/linked", Path("app.full").read_bytes().replace(b"helper", b"hacker"))
    assert named() == []


def test_a_rebuild_with_the_same_addresses_lends_no_names(native):
    for source in SOURCE, SOURCE.replace("helper", "hacker"):
        build(native, "-Wl,--build-id=none", source=source)
        link_as("linked")
        place("bin/linked")
        if source == SOURCE:
            record()
    assert named() == []
    native.build(Path("app.c").resolve(), "-g", "-Wl,--build-id=none", output="bin/app")
    assert named() == []


def test_a_symbolic_link_leads_to_the_real_files_folder(native):
    build(native)
    place("bin/app.debug")
    os.symlink("bin/app", "alias")
    assert "helper" in luge("sleds", "alias").stdout


def add_mini_debug_info(packed):
    Path("mini.xz").write_bytes(packed)
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "bin/app")


def test_mini_debug_info_is_merged_with_the_dynamic_symbols(native):
    build(native, "-rdynamic")
    run("objcopy", "--strip-all", "--keep-symbol=helper", "app.full", "mini")
    # Longer than the first buffer for it.
    add_mini_debug_info(lzma.compress(Path("mini").read_bytes() + bytes(200_000)))
    record()
    assert named() == NAMES
    assert "helper" in luge("sleds", "bin/app", "help*").stdout
    assert "helper" in luge("extract", "-s", "bin/app").stdout


@pytest.mark.parametrize("kind", ["cut", "no xz", "no ELF"])
def test_damaged_mini_debug_info_gives_no_names(native, kind):
    build(native)
    full = Path("app.full").read_bytes()
    damaged = {"cut": lzma.compress(full)[:-40], "no xz": full, "no ELF": lzma.compress(b"text")}
    add_mini_debug_info(damaged[kind])
    record()
    assert named() == []


def test_dwarf_names_what_the_linker_left_without_a_symbol(native):
    Path("app.cc").write_text(SOURCE)
    luge("record", "--", native.build(Path("app.cc").resolve(), "-g", "-Wl,-x"))
    assert "helper" not in run("nm", "app").stdout
    assert named() == ["main", "exported(int)", "helper(int)"]


def test_a_fifo_in_a_debug_files_place_is_passed_over(native):
    build(native)
    record()
    os.mkfifo("bin/app.debug")
    place("bin/.debug/app.debug")
    assert named(timeout=60) == NAMES


def test_sleds_takes_a_debug_folder(native):
    build(native)
    place(f"global/.build-id/{build_id()[:2]}/{build_id()[2:]}.debug")
    assert "helper" not in luge("sleds", "bin/app").stdout
    assert "helper" in luge("sleds", "bin/app", "--debug-dir", "global").stdout


@pytest.fixture
def server(monkeypatch):
    """A debuginfod on loopback that serves the folder `served`. Gives the paths asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

    handler = functools.partial(Handler, directory=os.path.abspath("served"))
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as listening:
        threading.Thread(target=listening.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{listening.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        listening.shutdown()


def test_debuginfod_gives_names_and_lines_and_is_asked_once(native, server):
    build(native)
    place(f"served/buildid/{build_id()}/debuginfo")
    record()
    os.remove("bin/app")
    assert named() == NAMES
    assert "app.c:3" in luge("report", "--lines").stdout
    assert len(server) == 1


def test_debuginfod_is_not_asked_for_what_is_here(native, server):
    build(native)
    place("bin/app.debug")
    record()
    assert (named(), server) == (NAMES, [])


def test_a_servers_file_of_another_build_is_refused(native, server):
    build(native)
    other = Path("app.full").read_bytes().replace(bytes.fromhex(build_id()), b"x" * 20)
    place(f"served/buildid/{build_id()}/debuginfo", other)
    record()
    assert (named(), len(server)) == ([], 1)


def test_a_file_that_no_server_has_is_no_error(native, server):
    build(native)
    record()
    assert (named(), len(server)) == ([], 1)
    assert "debuginfod" not in Converted().said


@pytest.mark.parametrize("source", ["link", "link alone", "mini", "server"])
def test_filters_know_the_same_names(native, server, how, source):
    build(native, *["-Wl,--build-id=none"] * (source == "link alone"))
    if source == "server":
        place(f"served/buildid/{build_id()}/debuginfo")
    elif source == "mini":
        add_mini_debug_info(lzma.compress(Path("app.full").read_bytes()))
    else:
        link_as("linked")
        place("bin/.debug/linked")
    program = Program(native, Path("bin/app").resolve())
    assert program.trace(how=how, options="only=help*").paths == {"helper": 1}
    assert program.trace(how=how, options="skip=exported").paths == {"main": 1, "main/helper": 1}
