"""Predict some columns from the others, by a sum of one smooth curve for each."""

import numpy as np
import pandas as pd

from auditkit.data.columns import codes, is_numeric, numbers
from auditkit.data.sample import Array

_MOST_LEVELS = 20
_BENDS = (0.25, 0.5, 0.75)
_MOST_TERMS = 400
# Per row learnt from. The last is so large that only the mean is left.
_PENALTIES = np.append(np.logspace(-6, 1, 15), np.inf)


def predict_additively(known: pd.DataFrame, targets: Array, asked: pd.DataFrame) -> Array:
    """What the columns of `known` predict, for the `asked` rows, of each column of `targets`.

    One ridge regression serves every target. Its leave-one-out predictions have a closed form,
    which sets each penalty, and keeps a row that is in both tables from recalling its own value.
    """
    both = pd.concat([known, asked], ignore_index=True)
    terms = np.hstack([_terms(both[name], len(known)) for name in both.columns])
    spread = terms[: len(known)].std(axis=0)
    terms = (terms - terms[: len(known)].mean(axis=0))[:, spread > 1e-9] / spread[spread > 1e-9]
    means = np.nanmean(targets, axis=0)
    scale = np.nanmax(abs(targets - means), axis=0)
    centred = np.nan_to_num((targets - means) / scale)
    if terms.shape[1] > _MOST_TERMS:
        strength = abs(terms[: len(known)].T @ centred) / np.linalg.norm(centred, axis=0)
        terms = terms[:, np.argsort(-strength.max(axis=1), kind="stable")[:_MOST_TERMS]]
    seen, new = terms[: len(known)], terms[len(known) :]
    weights, left_out = _ridge(seen, centred)
    predicted = new @ weights
    own = known.index.get_indexer(asked.index) if known.index.is_unique else np.full(len(new), -1)
    is_own = (own >= 0) & (seen[own] == new).all(axis=1)
    predicted[is_own] = left_out[own[is_own]]
    expected: Array = means + scale * predicted
    return expected


def commonest_levels(coded: Array, n_known: int) -> Array:
    """An indicator column for each of the commonest codes, from 0 up, in the first rows."""
    sizes = np.bincount(coded[:n_known][coded[:n_known] >= 0])
    common = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
    indicators: Array = coded[:, None] == common[sizes[common] > 0]
    return indicators


def tame_numbers(column: pd.Series) -> Array:
    """A numeric column with infinities as NaN, and nothing so large that a sum would overflow."""
    values = numbers(column)
    return np.where(np.isfinite(values), values.clip(-1e150, 1e150), np.nan)


def _terms(column: pd.Series, n_known: int) -> Array:
    """Indicators of levels, or a line that may bend at the quartiles and stops at the range."""
    if not is_numeric(column):
        return commonest_levels(codes(column) + 1, n_known).astype(float)
    values = tame_numbers(column)
    is_present = ~np.isnan(values)
    seen = values[:n_known][is_present[:n_known]]
    if not seen.size or seen.min() == seen.max():
        return is_present[:, None].astype(float)
    low, high, median = seen.min(), seen.max(), np.median(seen)
    knots = np.unique([low, *np.quantile(seen, _BENDS)])
    values = np.clip(np.where(is_present, values, median), low, high)
    return np.column_stack([np.maximum(values[:, None] - knots, 0) / (high - low), is_present])


def _ridge(terms: Array, targets: Array) -> tuple[Array, Array]:
    """The weights and the leave-one-out predictions, under each target's best penalty."""
    sizes, axes = np.linalg.eigh(terms.T @ terms)
    turned = terms @ axes
    pulls, squares = turned.T @ targets, turned**2
    weights, left_out = np.zeros_like(pulls), np.zeros_like(targets)
    least = np.full(targets.shape[1], np.inf)
    for penalty in _PENALTIES[::-1] * len(terms):
        shrink = 1 / (sizes.clip(0) + penalty)
        leverage = (squares @ shrink)[:, None]
        trial = shrink[:, None] * pulls
        errors = (targets - turned @ trial) / np.maximum(1 - leverage - 1 / len(terms), 1e-9)
        loss = (errors**2).mean(axis=0)
        # A gain of under 1% is as likely to be luck, and would only add noise.
        better = loss < 0.99 * least
        least[better], weights[:, better] = loss[better], trial[:, better]
        # The mean keeps every row: left out of it, a row would be pushed away from its own value,
        # and a ranking would show that.
        recalled = (turned @ trial - leverage * targets) / np.maximum(1 - leverage, 1e-9)
        left_out[:, better] = recalled[:, better]
    return axes @ weights, left_out
