"""A device that heats up and throttles, and the clock that it runs on."""

FAST, SLOW = 0.083, 0.148


class Device:
    """Each call warms it by 1 °C, and each second of rest cools it by 15 °C."""

    def __init__(self, throttles_at=65):
        self.now = 0.0
        self.temperature = 40.0
        self.throttles_at = throttles_at
        self.calls = 0

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.temperature = max(self.temperature - 15 * seconds, 40)

    def work(self):
        jitter = 1 + 0.004 * (self.calls * 7 % 5 - 2)
        self.now += (SLOW if self.temperature >= self.throttles_at else FAST) * jitter
        self.temperature += 1
        self.calls += 1

    def read(self):
        return {"Simulated temperature (°C)": self.temperature}

    def taking(self, seconds):
        """A function that takes exactly this long."""

        def function(*_):
            self.now += seconds
            self.calls += 1

        return function
