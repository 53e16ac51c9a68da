"""Which patient each row belongs to, and the rows for which that is in doubt.

A row that is parted from its patient may be a positive test, so the patient gets no advice until it is mended.
"""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextscreen.cohort.cells import Column

DOUBT_TYPES = {"index": pl.UInt32, "patient": pl.UInt32, "cause": pl.String}


def number_patients(ids: Column) -> tuple[pl.Series, NDArray[np.int32]]:
    """The distinct ids in the file's order, and each row's place among them, or -1 where it has no id."""
    first_row = np.zeros(ids.values.len(), np.int32)
    runs = np.flatnonzero(np.append(True, ids.codes[1:] != ids.codes[:-1])[: ids.codes.size])[::-1]
    first_row[ids.codes[runs]] = runs  # the last write stays
    place = pl.when(pl.col("id").is_not_null()).then(pl.col("first_row").min().over("id")).rank("dense")
    numbered = pl.DataFrame({"id": ids.values, "first_row": first_row}).select("id", place=place.cast(pl.Int32) - 1)
    distinct = numbered.drop_nulls().unique("place").sort("place")["id"]
    return distinct, numbered["place"].fill_null(-1).to_numpy()[ids.codes]


def doubts(
    ids: pl.Series, patient: NDArray[np.int32], nameless: NDArray[np.intp], birth_dates: Callable[[], pl.Series]
) -> pl.DataFrame:
    """Faults as DOUBT_TYPES. `nameless` indexes the rows that hold something and have no id."""
    bare = ids.str.to_lowercase().str.strip_chars_start("0")
    alike = pl.DataFrame({"bare": bare}).with_row_index("patient").filter(pl.col("bare").is_duplicated())
    if not nameless.size and alike.is_empty():
        return pl.DataFrame(schema=DOUBT_TYPES)
    rows = pl.DataFrame({"patient": patient, "born": birth_dates()}).with_row_index()
    rows = rows.with_columns(pl.col("patient").cast(pl.UInt32, strict=False))
    people = rows.drop_nulls().group_by("patient", "born").agg(pl.col("index").min())
    strays = rows.with_columns(pl.col("patient").forward_fill())[nameless]
    by_birth = people.drop("index").join(strays.unique("born", keep="first").drop("patient"), on="born")
    by_place = strays.filter(pl.col("born").is_null()).drop_nulls("patient")  # as when cells were merged
    twins = people.join(alike, on="patient").filter(pl.len().over("bare", "born") > 1)
    faults = [
        (strays.with_columns(patient=pl.lit(None, pl.UInt32)), "is empty"),
        (by_birth, "is empty on a row with this patient's birth date"),
        (by_place, "is empty on a row below this patient's"),
        (twins, "differs only in case or leading zeros from the id of a patient born on the same day"),
    ]
    return pl.concat(frame.select("index", "patient", cause=pl.lit(cause)) for frame, cause in faults)
