"""From a false-accept budget to a threshold and a verdict."""
