"""Compiler caches give hits under `luge cc`, and never an object with other sleds."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from compiling import CONDA, sleds, write
from support import LUGE, luge, run

pytestmark = [pytest.mark.full, pytest.mark.parametrize("compiler", ["gcc", "clang-22"])]
CCACHE, SCCACHE = CONDA / "ccache/bin/ccache", CONDA / "sccache/bin/sccache"
SOURCE = "void one(void) {}\nvoid two(void) {}\nint main(void) { return 0; }\n"
ALL = {"one", "two", "main"}


@pytest.fixture
def ccache(monkeypatch):
    """Gives a function that counts the hits."""
    monkeypatch.setenv("CCACHE_DIR", str(Path("cache").resolve()))

    def hits():
        counts = dict(map(str.split, run(CCACHE, "--print-stats").stdout.splitlines()))
        return int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"])

    return hits


@pytest.fixture
def sccache(monkeypatch):
    def hits():
        answer = json.loads(run(SCCACHE, "--show-stats", "--stats-format=json").stdout)
        return sum(answer["stats"]["cache_hits"]["counts"].values())

    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("SCCACHE_DIR", str(Path("cache").resolve()))
        monkeypatch.setenv("SCCACHE_SERVER_UDS", f"{folder}/socket")
        run(SCCACHE, "--start-server")
        yield hits
        run(SCCACHE, "--stop-server")


def functions(*command, env=None):
    """Those that have sleds, after a compilation and a link by this command."""
    write("a.c", SOURCE)
    write("flags", "-O2 -Werror -MD -c")
    assert not run(*command, "@flags", "a.c", "-o", "a.o", env=env).stderr
    luge("cc", "gcc", "a.o", "-fxray-instrument", write("b.c", "void linked(void) {}"))
    return set(sleds("a.out")) - {"linked"}


def assert_cached_rightly(command, hits):
    assert functions(*command) == functions(*command) == ALL
    assert hits() == 1
    for name in "one", "two", "one":
        write("list", f"[never]\nfun:{name}\n")
        assert functions(*command, "-fxray-attr-list=list") == ALL - {name}
    assert functions(*command, "-fxray-instruction-threshold=200") == set()
    assert functions(*command, "-fno-xray-instrument") == set()
    assert hits() == 2


def test_ccache(compiler, ccache):
    assert_cached_rightly([LUGE, "cc", CCACHE, compiler], ccache)


def test_ccache_under_the_compilers_name(compiler, ccache, monkeypatch):
    os.mkdir("links")
    Path("links", compiler).symlink_to(CCACHE)
    monkeypatch.setenv("PATH", f"{Path('links').resolve()}:{os.environ['PATH']}")
    assert_cached_rightly([LUGE, "cc", compiler], ccache)


def test_sccache(compiler, sccache):
    assert_cached_rightly([LUGE, "cc", SCCACHE, compiler], sccache)


def test_another_luge_gets_no_object_that_this_one_rewrote(compiler, ccache):
    copy = shutil.copy(LUGE, Path("luge").resolve())
    functions(copy, "cc", CCACHE, compiler)
    with open(copy, "ab") as file:
        file.write(b"another version")
    functions(copy, "cc", CCACHE, compiler)
    assert ccache() == (compiler != "gcc")


@pytest.mark.parametrize("launcher", ["distcc", CCACHE])
def test_distcc_compiles_on_the_server(compiler, ccache, launcher):
    """The server runs in place of ssh. It gives up root, so `luge` is where anyone may run it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        ssh = write("ssh", '#!/bin/sh\nexec distccd --inetd --log-stderr 2>"$0.log"\n')
        ssh.chmod(0o755)
        env = {
            "DISTCC_HOSTS": "@server",
            "DISTCC_SSH": str(ssh),
            "DISTCC_DIR": os.getcwd(),
            "DISTCC_FALLBACK": "0",
            "CCACHE_PREFIX": "distcc",
        }
        assert functions(shutil.copy(LUGE, folder), "cc", launcher, compiler, env=env) == ALL
    assert "COMPILE_OK" in Path("ssh.log").read_text()
