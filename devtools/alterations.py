"""Photos made worse in the ways that doors see."""

from functools import partial

from devtools import damage

_CHANGES = {
    "grey": damage.grey,
    "dim": lambda pixels: damage.noisy(pixels * 0.2, 2, channels=3),
    "blurred": lambda pixels: damage.blurred(pixels, len(pixels) / 100),
    "masked": damage.masked,
}
ALTERATIONS = {name: partial(damage.damaged, damage=change) for name, change in _CHANGES.items()}
