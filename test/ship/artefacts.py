"""What `make deb` and `make dist` have built, and how the image runs the bundle."""

import re

from support.broker import ROOT

(PACKAGE,) = ROOT.glob("build/retryd_*.deb")
(ARCHIVE,) = ROOT.glob("build/retryd-*-linux-*.tar.gz")
DOCKERFILE = (ROOT / "conf/container/Dockerfile").read_text()
IMAGE_ENV = dict(re.findall(r"(\w+)=(/\S+)", DOCKERFILE.split("\nENV ")[1]))
IMAGE_USER = int(re.search(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[1])
