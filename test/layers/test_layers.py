import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("layers.py")


def lint(root, tree):
    """`tree` gives each file's includes. Those that name a folder of ours are made too."""
    for name, included in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("".join(f"#include {each}\n" for each in included))
    for each in (each.strip('"') for included in tree.values() for each in included):
        if "/" in each and each[0] not in "<.":
            (root / "modules" / each).parent.mkdir(parents=True, exist_ok=True)
            (root / "modules" / each).touch()
    return subprocess.run(
        [sys.executable, SCRIPT, root], capture_output=True, text=True, check=False
    )


def test_the_layout_passes(tmp_path):
    result = lint(
        tmp_path,
        {
            "modules/store/db.c": ['"store/db.h"', '"io/disk.h"', "<sqlite3.h>"],
            "modules/sys/loop.c": ['"io/loop.h"', "<ev.h>", "<librdkafka/rdkafka.h>"],
            "modules/node/query.h": ['"retry/route.h"', '"dead/index.h"'],
            "modules/http/api.c": ['"node/query.h"', '"sys/client.h"'],
        },
    )
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize(
    ("folder", "included", "problem"),
    [
        ("base", '"config/a.h"', "base/ may not include config/"),
        ("rules", '"io/a.h"', "rules/ may not include io/"),
        ("cluster", '"retry/a.h"', "cluster/ may not include retry/"),
        ("dead", '"retry/a.h"', "dead/ may not include retry/"),
        ("node", '"sys/a.h"', "node/ may not include sys/"),
        ("sys", '"node/a.h"', "sys/ may not include node/"),
        ("http", '"store/a.h"', "http/ may not include store/"),
        ("http", '"cli/a.h"', "http/ may not include cli/"),
        ("node", "<ev.h>", "ev.h belongs in"),
        ("retry", "<librdkafka/rdkafka.h>", "librdkafka/rdkafka.h belongs in sys"),
        ("dead", "<sqlite3.h>", "sqlite3.h belongs in store"),
    ],
)
def test_an_include_that_points_the_wrong_way_fails(tmp_path, folder, included, problem):
    result = lint(tmp_path, {f"modules/{folder}/x.c": [included]})
    assert result.returncode == 1
    assert result.stdout.startswith(f"modules/{folder}/x.c:1: {problem}")


def test_a_relative_path_is_judged_by_where_it_leads(tmp_path):
    result = lint(tmp_path, {"modules/base/x.c": ['"../node/a.h"'], "modules/node/a.h": []})
    assert "base/ may not include node/" in result.stdout


def test_a_new_folder_must_be_given_a_place(tmp_path):
    assert "has no place" in lint(tmp_path, {"modules/extra/x.c": []}).stdout


@pytest.mark.parametrize("folder", ["modules/retry", "clients/c/src"])
def test_a_circle_fails_although_no_header_includes_another(tmp_path, folder):
    tree = {f"{folder}/{a}.c": [f'"{a}.h"', f'"{b}.h"'] for a, b in ("ab", "bc", "ca")}
    result = lint(tmp_path, tree | {f"{folder}/{name}.h": [] for name in "abc"})
    assert result.returncode == 1
    assert result.stdout == "a circle: " + " -> ".join(f"{folder}/{n}" for n in "abca") + "\n"
