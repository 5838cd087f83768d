"""Running `retryd doctor`, and looking through what it found."""

import json
import os
import subprocess

TIMEOUT_S = 300


def command(daemon, *flags, env=None):
    # A preloaded library comes before the sanitizer's.
    variables = {"G_SLICE": "always-malloc", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    return subprocess.run(
        [daemon.binary, "doctor", "-c", daemon.ini, *flags],
        env=os.environ | variables | (env or {}),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
    )


class Doctor:
    """One run with a daemon's configuration, whether or not that daemon is running."""

    def __init__(self, daemon, timeout="60s", **how):
        result = command(daemon, "--json", "--timeout", timeout, **how)
        self.text = result.stdout
        print(self.text)
        assert result.stderr == "", result.stderr
        self.findings = [json.loads(line) for line in self.text.splitlines()]
        assert all(bool(f["mend"]) == (f["verdict"] != "ok") for f in self.findings)
        assert result.returncode == (1 if self.all("fail") else 0)

    def all(self, verdict, check=None, text=""):
        return [
            finding
            for finding in self.findings
            if finding["verdict"] == verdict
            and check in (None, finding["check"])
            and text in finding["message"]
        ]

    def one(self, verdict, check, text=""):
        (finding,) = self.all(verdict, check, text)
        return finding
