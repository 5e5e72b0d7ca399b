"""Fixtures for every integration test. `tests/run` builds Luge and starts these."""

import functools
import inspect
import os
import shlex

import pytest
from scenarios import build_once
from support import FULL, HAS_VM, LLVM_XRAYS, NATIVE, PORTS, TARGETS

# No test asks a server that it has not started.
os.environ.pop("DEBUGINFOD_URLS", None)


def is_wanted(item):
    if HAS_VM:
        # The machine runs one command at a time, to its end.
        takes_target = {"target", "port", "real_kernel"} & set(item.fixturenames)
        return takes_target and ".started(" not in inspect.getsource(item.function)
    return FULL or not item.get_closest_marker("full")


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def emulated_recorder(tmp_path_factory):
    """A program under qemu-user cannot exec its own CPU's `luge`, so it finds this one on PATH."""
    for target in TARGETS:
        if target.emulated and not HAS_VM:
            script = tmp_path_factory.mktemp("emulated") / "luge"
            command = shlex.join(map(str, target.luge))
            script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            script.chmod(0o755)
            os.environ["PATH"] += f":{script.parent}"
            break


@pytest.fixture(params=TARGETS, ids=str)
def target(request):
    """Each compiler and CPU that this run covers."""
    return request.param


@pytest.fixture
def native():
    """The default clang, on this CPU."""
    return NATIVE


@pytest.fixture(params=PORTS, ids=str)
def port(request):
    """Fewer targets, for what does not depend on the compiler's version."""
    return request.param


@pytest.fixture
def real_kernel():
    """A target for what qemu-user cannot do: the virtual machine's, or else the native one."""
    return TARGETS[0] if HAS_VM else NATIVE


@pytest.fixture(params=["record", "env"])
def how(request):
    """Each way to trace a program that does not ask for it; see scenarios.Program."""
    return request.param


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build(target, source, *flags) gives a scenarios.Program, built once for the whole run."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    return functools.partial(build_once, folder / "programs")


@pytest.fixture(params=LLVM_XRAYS)
def llvm_xray(request):
    """Each version of that command that this run covers."""
    return request.param
