"""A command on a pseudo-terminal."""

import os
import pty
import select
import termios
import time


class Terminal:
    def __init__(self, cli, *arguments, columns=100):
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (24, columns))
        self.process = cli.start(*arguments, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.data = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    @property
    def text(self):
        return self.data.decode(errors="replace")

    def read(self):
        """Returns false once the command has closed the terminal."""
        assert select.select([self.master], [], [], 120)[0], self.text
        try:
            self.data += os.read(self.master, 65536)
        except OSError:
            return False
        return True

    def wait_for(self, text):
        deadline = time.monotonic() + 120
        while text not in self.text:
            assert time.monotonic() < deadline, self.text[-2000:]
            assert self.read(), self.text

    def type(self, text):
        os.write(self.master, text.encode())

    def finish(self):
        """Returns the exit status."""
        while self.read():
            pass
        assert "Sanitizer" not in self.text, self.text
        return self.process.wait(60)
