"""Which patients choose a preference and which judge it. Ids alone decide, so a later export splits the same way."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

FOLDS = 10
CHOOSING_SHARE = 0.3  # the first folds, of those that no bundle was trained on


def folds_of(patient_ids: Iterable[str]) -> NDArray[np.int8]:
    digests = b"".join(hashlib.sha256(each.encode()).digest()[:4] for each in patient_ids)
    return np.asarray(np.frombuffer(digests, "<u4") % FOLDS, np.int8)


def first_judging_fold(trained_folds: int = 0) -> int:
    return trained_folds + round((FOLDS - trained_folds) * CHOOSING_SHARE)
