"""Fixtures for the tests of the recorder."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from scenarios import Program, told
from support import BUILD, PROGRAMS


@pytest.fixture
def program(build, native):
    """program(name) is tests/programs/recorder/NAME.c, built."""
    return lambda name, *flags: build(native, PROGRAMS / f"recorder/{name}.c", *flags)


class Service:
    """The scenario `serves`, running."""

    def __init__(self, process):
        self.process = process
        self.read()

    def read(self):
        self.worker = told(self.process.stdout.readline())["pid"]

    def order(self, letters):
        for letter in letters:
            self.process.stdin.write(letter)
            self.process.stdin.flush()
            self.read()

    def finish(self):
        _, errors = self.process.communicate("", timeout=60)
        assert self.process.returncode == 0, errors
        return errors


@pytest.fixture
def service(program):
    @contextmanager
    def start(options, *arguments, how="env", **keywords):
        with program("service").started(
            "serves", *arguments, how=how, options=options, **keywords
        ) as process:
            yield Service(process)

    return start


@pytest.fixture
def public(native):
    """public(program) is a copy that every user can run, as is the library that it links."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for part in "runtime", "tools":
            Path(folder, part).mkdir()
        shutil.copy(BUILD / "runtime/libluge.so.0", f"{folder}/runtime")
        shutil.copy(BUILD / "tools/luge", f"{folder}/tools")

        def copy(program):
            return Program(native, Path(shutil.copy(program.path, folder)))

        copy.luge = Path(folder, "tools/luge")
        copy.folder = Path(folder)
        copy.environment = {"LD_LIBRARY_PATH": f"{folder}/runtime"}
        yield copy
