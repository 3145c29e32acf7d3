"""Checks of single parameters. Each raises a ValueError that names the parameter and its value."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_choice(name: str, value: Any, allowed: Sequence[Any]) -> None:
    """Require one of a few values."""
    if not (isinstance(value, str | None) and value in allowed):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_count(name: str, value: Any, *, optional: bool = False) -> None:
    """Require a whole number of 1 or more, or None if that is optional."""
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more; got {value!r}.")


def check_number(name: str, value: Any, *, most: float = math.inf, zero: bool = False) -> None:
    """Require None, or a finite number above 0 (or at it, with `zero`) and up to `most`."""
    if value is None:
        return
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and (number > 0 or (zero and number == 0)) and number <= most):
        lower = "0 or more" if zero else "above 0"
        upper = f" and at most {most:g}" if math.isfinite(most) else ""
        raise ValueError(f"{name} must be a finite number, {lower}{upper}; got {value!r}.")
