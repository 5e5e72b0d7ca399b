"""Packs a build with the libraries that it needs, and prints the archive's path.

usage: pack.py BUILD FOLDER CONDA-PREFIX...
The first prefix has ncurses.

libelf and its own libraries are loaded into traced programs. Under their usual names, a program
would get them in place of the host's, so every library here has `-luge` in its name.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

LOADER = "/lib64/ld-linux-x86-64.so.2"
LIBRARIES = "lib/luge-libraries"


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def own_name(name: str) -> str:
    return name.replace(".so", "-luge.so", 1)


class Packer:
    def __init__(self, root: Path, prefixes: list[Path]) -> None:
        self.root, self.prefixes = root, prefixes
        self.sources: set[Path] = set()

    def relink(self, file: Path, run_path: str) -> None:
        """Brings along what it needs of the prefixes. The rest is glibc."""
        for name in run("patchelf", "--print-needed", file).split():
            for source in (prefix / "lib" / name for prefix in self.prefixes):
                if source.exists():
                    self.add_library(source)
                    run("patchelf", "--replace-needed", name, own_name(name), file)
        run("patchelf", "--remove-rpath", file)
        run("patchelf", "--set-rpath", run_path, file)

    def add_library(self, source: Path) -> None:
        if source in self.sources:
            return
        self.sources.add(source)
        copy = self.root / LIBRARIES / own_name(source.name)
        copy.parent.mkdir(exist_ok=True)
        run("strip", "--strip-unneeded", source, "-o", copy)
        run("patchelf", "--set-soname", copy.name, copy)
        self.relink(copy, "$ORIGIN")

    def credits(self) -> str:
        lines = [f"{LIBRARIES} holds these packages of conda-forge:\n\n"]
        for prefix in self.prefixes:
            for record in sorted(prefix.glob("conda-meta/*.json")):
                package = json.loads(record.read_text())
                if self.sources & {prefix / name for name in package["files"]}:
                    lines.append("{name} {version}: {license}\n".format(**package))
        return "".join(lines)


def main() -> None:
    build, folder, *prefixes = map(Path, sys.argv[1:])
    version = json.loads(run("meson", "introspect", "--projectinfo", build))["version"]
    with tempfile.TemporaryDirectory() as scratch:
        run("meson", "install", "-C", build, "--no-rebuild", "--destdir", scratch)
        root = Path(scratch, "usr/local").rename(Path(scratch, f"luge-{version}"))
        packer, luge = Packer(root, prefixes), root / "bin/luge"
        # A static library fits only the glibc that it was built with.
        (root / "lib/libluge.a").unlink()
        run("strip", "--strip-debug", luge, root / "lib/libluge.so.0")
        run("patchelf", "--set-interpreter", LOADER, luge)
        packer.relink(luge, f"$ORIGIN/../{LIBRARIES}")
        packer.relink(root / "lib/libluge.so.0", f"$ORIGIN/../{LIBRARIES}")
        for preloaded in root.glob("lib/luge/*/*.so"):
            if b"conda" in preloaded.read_bytes():
                run("patchelf", "--remove-rpath", preloaded)
        shutil.copytree(prefixes[0] / "share/terminfo", root / "lib/luge-terminfo", symlinks=True)
        shutil.copytree("docs", root / "share/doc/luge/docs")
        shutil.copy("README.md", root / "share/doc/luge")
        (root / "share/doc/luge/libraries.txt").write_text(packer.credits())
        archive = folder / f"{root.name}-x86_64.tar.gz"
        run(
            "tar",
            "-czf",
            archive,
            "--owner=0",
            "--group=0",
            "--mode=go=rX",
            "-C",
            scratch,
            root.name,
        )
    print(archive)


if __name__ == "__main__":
    main()
