"""Finding the manual's examples, and running commands."""

import re
import subprocess

from support.broker import ROOT


def example(page, heading):
    """The first block of code under a heading."""
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"^#+ {heading}\n.*?```\w+\n(.*?)```", text, re.DOTALL | re.MULTILINE)[1]


def run(*command, check=True, **how):
    """Returns what the command printed, on either stream."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900, **how
    )
    assert result.returncode == 0 or not check, result.stdout
    return result.stdout
