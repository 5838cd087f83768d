"""How fast a consumer takes new records while its handler says that nothing can succeed."""

FAILURE_STRAIN = 4  # A success takes 1 off, so strain grows when over a fifth of the calls fail.
STRAIN_MAX = 20 * FAILURE_STRAIN
WARY_STRAIN = 3 * FAILURE_STRAIN
SLOWEST_MS = 5000
UNLIMITED = 20
RISE_MS = 200


class Pace:
    """Times are milliseconds of a monotonic clock."""

    def __init__(self) -> None:
        self._step = UNLIMITED
        self._rising_since_ms: int | None = None
        self._strain = 0
        self._started_ms = 0
        self.is_wary = False  # There is a limit, or one may be near.

    def wait_ms(self, now_ms: int) -> int:
        step = self._step_at(now_ms)
        return 0 if step == UNLIMITED else max(0, self._started_ms + (SLOWEST_MS >> step) - now_ms)

    def start(self, now_ms: int) -> None:
        """A call for a record of a source topic starts."""
        self._started_ms = now_ms

    def fall(self, now_ms: int, *, is_first: bool) -> None:
        """A call was unavailable with no name. is_first: its record had no outage."""
        step = self._step_at(now_ms)
        self._step = step if step == UNLIMITED else max(0, step - 1)
        self._rising_since_ms = None
        self._strain += FAILURE_STRAIN * is_first
        if is_first and self._strain >= STRAIN_MAX:
            self._step = 0
        self.is_wary = self._step < UNLIMITED or self._strain >= WARY_STRAIN

    def rise(self, now_ms: int) -> None:
        """A call had any other outcome."""
        if self.is_wary or self._strain:
            if self._rising_since_ms is None:
                self._rising_since_ms = now_ms
            is_limited = self._step_at(now_ms) < UNLIMITED
            self._strain = 0 if is_limited else max(0, self._strain - 1)
            self.is_wary = is_limited or self._strain >= WARY_STRAIN

    def _step_at(self, now_ms: int) -> int:
        if self._rising_since_ms is None:
            return self._step
        return min(UNLIMITED, self._step + (now_ms - self._rising_since_ms) // RISE_MS)
