"""The published eval's seeded generator, so that our `random` Poems are its Poems."""

from collections.abc import Iterator

_MASK = 0xFFFFFFFF


def fnv1a(text: str) -> int:
    state = 0x811C9DC5
    for byte in text.encode():
        state = (state ^ byte) * 0x01000193 & _MASK
    return state


class Draws:
    """Mulberry32, seeded with the 32-bit FNV-1a hash of a name."""

    def __init__(self, name: str) -> None:
        self._state = fnv1a(name)

    def fraction(self) -> float:
        a = self._state = (self._state + 0x6D2B79F5) & _MASK
        t = (a ^ a >> 15) * (a | 1) & _MASK
        t ^= (t + (t ^ t >> 7) * (t | 61)) & _MASK
        return (t ^ t >> 14) / 2**32

    def between(self, lowest: int, highest: int) -> int:
        return lowest + int(self.fraction() * (highest - lowest + 1))

    def shuffled(self, count: int) -> Iterator[int]:
        """The indexes of a pool in drawn order: after each draw, the pool's last item fills the gap."""
        moved: dict[int, int] = {}
        for last in range(count - 1, -1, -1):
            place = self.between(0, last)
            yield moved.get(place, place)
            moved[place] = moved.get(last, last)
