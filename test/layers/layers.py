"""Fails on an include that points the wrong way, and on any circle of files.

docs/architecture.md has the layout. Usage: layers.py [ROOT]
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each folder may use those before it, apart from what it shuns.
ENGINE = ["base", "config", "wire", "rules", "io", "schema", "store", "cluster", "retry", "dead"]
ORDER = [*ENGINE, "node", "sys", "http", "cli", "doctor", "demo"]
SHUNS = {
    "retry": {"schema"},
    "dead": {"retry"},
    "sys": {"schema", "store", "cluster", "retry", "dead", "node"},
    "http": {"store", "cluster", "retry", "dead"},
}
# Besides sys, the folders that join it to a node run the loop.
LIBRARIES = {
    r"ev\.h": {"sys", "http", "cli", "doctor", "demo"},
    r"librdkafka/.*": {"sys"},
    r"sqlite3.*": {"store"},
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def includes(file: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            yield number, match[1]


def find(root: Path, file: Path, name: str) -> Path | None:
    """The project's file that the compiler would take, if there is one."""
    folders = (file.parent, root / "modules", root / "clients/c/include")
    return next((path.resolve() for f in folders if (path := f / name).is_file()), None)


def module_of(root: Path, file: Path | None) -> str | None:
    is_inside = file and file.is_relative_to(root / "modules")
    return file.relative_to(root / "modules").parts[0] if file and is_inside else None


def judge(module: str, name: str, other: str | None) -> str | None:
    for pattern, homes in LIBRARIES.items():
        if re.fullmatch(pattern, name) and module not in homes:
            return f"{name} belongs in {', '.join(sorted(homes))}"
    if other and other not in set(ORDER[: ORDER.index(module) + 1]) - SHUNS.get(module, set()):
        return f"{module}/ may not include {other}/"
    return None


def circles(uses: dict[str, set[str]]) -> Iterator[list[str]]:
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            uses[circle[0]].discard(circle[1])
            yield circle
        else:
            return


def problems(root: Path) -> Iterator[str]:
    def unit(file: Path) -> str:
        """A source file and its header count as one."""
        return str(file.relative_to(root).with_suffix(""))

    uses: dict[str, set[str]] = {}
    for file in sorted([*root.glob("modules/**/*.[ch]"), *root.glob("clients/c/**/*.[ch]")]):
        module = module_of(root, file)
        if module and module not in ORDER:
            yield f"{file.relative_to(root)}: {module}/ has no place in the order of folders"
            continue
        for number, name in includes(file):
            found = find(root, file, name)
            if found and unit(found) != unit(file):
                uses.setdefault(unit(file), set()).add(unit(found))
            if module and (problem := judge(module, name, module_of(root, found))):
                yield f"{file.relative_to(root)}:{number}: {problem}"
    for circle in circles(uses):
        yield "a circle: " + " -> ".join(circle)


def main() -> int:
    found = list(problems(Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()))
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
