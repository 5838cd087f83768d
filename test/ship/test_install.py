"""What `make install` lays out: the files, the unit, the manual page and the completion."""

import os
import re

import pytest

from ship.manual import run
from support.broker import ROOT
from support.daemon import BINARY


def make(target, folder, *variables):
    """Installs the binary under test, as it is."""
    binary = folder / "build/retryd"
    if not binary.exists():
        binary.parent.mkdir()
        binary.symlink_to(BINARY.resolve())
    settings = [f"BUILD={binary.parent}", *variables]
    run("make", "-C", ROOT, "-o", binary, target, *settings, env={"PATH": os.environ["PATH"]})


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    make("install", folder, f"PREFIX={folder}/usr", f"SYSCONFDIR={folder}/etc")
    return folder / "usr"


@pytest.fixture(scope="module")
def helps():
    """Each command's words, with its --help."""
    found = {}
    pending = [()]
    for words in pending:
        found[words] = run(BINARY, *words, "--help")
        pending += [(*words, name) for name in names_in(found[words])]
    assert {("run",), ("doctor",), ("dead", "replay")} <= set(found)
    return found


def names_in(help_text):
    listing = re.search(r"^(?:Commands|Actions):\n(.*?)\n\n", help_text, re.DOTALL | re.MULTILINE)
    return [line.split()[0] for line in listing[1].splitlines()] if listing else []


def options_in(help_text):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_text, re.MULTILINE))


def test_install_stays_in_destdir_and_keeps_an_edited_file_as_does_uninstall(tmp_path):
    root = tmp_path / "a root"
    variables = [f"DESTDIR={root}", "PREFIX=/opt/r"]
    make("install", tmp_path, *variables)
    assert "opt/r/bin/retryd" in files_in(root)
    unit = (root / "opt/r/lib/systemd/system/retryd.service").read_text()
    assert "ExecStart=/opt/r/bin/retryd run -c /etc/retryd/retryd.ini\n" in unit

    ini = root / "etc/retryd/retryd.ini"
    assert "path = /var/lib/retryd/retryd.db\n" in run(BINARY, "check", "-c", ini)
    ini.write_text("; mine\n")
    make("install", tmp_path, *variables)
    make("uninstall", tmp_path, *variables)
    assert files_in(root) == {"etc/retryd/retryd.ini"}
    assert ini.read_text() == "; mine\n"


def test_systemd_accepts_the_unit_and_rates_it_well_confined(prefix):
    unit = prefix / "lib/systemd/system/retryd.service"
    # It also speaks of the machine's own units.
    assert "retryd" not in run("systemd-analyze", "verify", "--man=no", unit)
    rating = run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"exposure level for retryd.service: ([\d.]+)", rating)[1]) <= 1.5


def test_the_manual_page_has_every_command_and_option(prefix, helps):
    page = prefix / "share/man/man1/retryd.1"
    assert run("mandoc", "-T", "lint", "-W", "error", page) == ""
    text = re.sub(".\b", "", run("mandoc", "-T", "ascii", page))
    sections = dict(re.findall(r"^   retryd ([a-z ]+)\n((?:\n| {7}.*\n)*)", text, re.MULTILINE))
    for words, help_text in helps.items():
        if not names_in(help_text):
            assert options_in(help_text) - {"--help"} <= set(
                re.findall(r"--[\w-]+", sections[" ".join(words)])
            )


def complete(prefix, *words, cwd=None):
    script = """source "$0"
        COMP_WORDS=(retryd "$@") COMP_CWORD=$#
        $(complete -p retryd | cut -d ' ' -f 3) retryd "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        printf '%s\\n' "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/retryd"
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "G_SLICE": "always-malloc"}
    return set(run("bash", "-c", script, completion, *words, env=env, cwd=cwd).splitlines()) - {""}


def test_completion_offers_what_help_lists(prefix, helps):
    for words, help_text in helps.items():
        if names := names_in(help_text):
            assert complete(prefix, *words, "") == set(names)
        else:
            assert complete(prefix, *words, "--") == options_in(help_text)


def test_completion_offers_files_only_where_one_is_wanted(prefix, tmp_path):
    (tmp_path / "my retryd.ini").touch()
    assert complete(prefix, "do") == {"doctor"}
    for words in (["-c", "m"], ["--config", ""], ["--config", "="], ["--config", "=", "my"]):
        assert complete(prefix, "doctor", "--json", *words, cwd=tmp_path) == {"my retryd.ini"}
    assert complete(prefix, "doctor", "--timeout", "", cwd=tmp_path) == set()
    assert complete(prefix, "nonsense", "", cwd=tmp_path) == set()
