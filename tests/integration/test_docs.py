"""Runs the manual's `sh` examples: each page's in order, in a folder with docs/examples/*."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import BUILD, ROOT, run

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
# What a page says that its commands print.
PROMISED = {
    "production.md": ["> rotate_journal"],
    "redis.md": ['call("keys", "user:7777?") > keysCommand', "> setrangeCommand"],
}


def examples(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of someone who has installed Luge."""
    root = tmp_path_factory.mktemp("installed")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    (package,) = root.rglob("luge.pc")
    package.write_text(re.sub("^prefix=/", f"prefix={root}/", package.read_text(), flags=re.M))
    return {
        "PATH": f"{next(root.rglob('bin/luge')).parent}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(package.parent),
    }


@pytest.mark.full
@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, installed):
    shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True)
    shutil.copytree(ROOT / "docs/examples", "docs/examples")
    Path("page.sh").write_text("trap 'jobs -p | xargs -r kill' EXIT\n" + "".join(examples(page)))
    result = run("bash", "-ex", "-o", "pipefail", "page.sh", env=installed, timeout=300, input="")
    assert [words for words in PROMISED.get(page.name, []) if words not in result.stdout] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in readme] == []


@pytest.mark.full
def test_demo_leaves_a_trace():
    output = run(ROOT / "tools/demo", env={"LUGE_BUILD": str(BUILD)}, timeout=900).stdout
    trace = Path(re.search(r"Open (.*\.json) at", output)[1])
    assert trace.read_text().count('"handle_request"') == 2000
