"""The decisions that make a case. Replaying fewer or lower ones gives a simpler case that is still valid."""


class Choices:
    """Replays `record`, and extends it from `rng`, or without one by the first of each set of options."""

    def __init__(self, record, rng=None):
        self.record, self.rng, self.position = record, rng, 0

    def _next(self, count, at_random):
        if self.position == len(self.record):
            self.record.append(int(at_random()) if self.rng else 0)
        self.position += 1
        return min(self.record[self.position - 1], count - 1)

    def pick(self, *options):
        """List the simplest first."""
        return options[self._next(len(options), lambda: self.rng.randrange(len(options)))]

    def between(self, least, most):
        return self.pick(*range(least, most + 1))

    def chance(self, probability):
        return bool(self._next(2, lambda: self.rng.random() < probability))


def shrink(records, still_fails, attempts=120):
    """Drops layers, and then lowers choices. The first two records are the settings and the input."""

    def fails(trial):
        nonlocal attempts
        attempts -= 1
        return attempts >= 0 and still_fails([list(record) for record in trial])

    for at in reversed(range(2, len(records))):
        if len(records) > 3 and fails(trial := records[:at] + records[at + 1 :]):
            records = trial
    for lower in (lambda _: 0, lambda choice: choice // 2):
        for at, record in enumerate(records):
            for position, choice in enumerate(record):
                trial = [list(each) for each in records]
                trial[at][position] = lower(choice)
                if choice > 0 and fails(trial):
                    records = trial
    return records
