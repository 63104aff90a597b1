"""The maximum statistic under every sign flip, from lookup tables of partial sums.

A few participants have few sign patterns, so the sum for each pattern is tabulated once and a flip
adds one row from each table (the method of the Four Russians).

For six maps of 50 participants at 2 mm with 2,000 flips, the tables take 11 s of CPU time. The
matrix product ``flips @ terms`` and its maximum take 27 s in NumPy, of which the product is 13 s.
With imports, reading and drawing, that group level takes 47 s with the tables and 62 s without.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

from putamen.pipeline.arrays import Floats, Ints
from putamen.pipeline.stats.samples import Comparison, iterate_slices
from putamen.pipeline.stats.statistic import StudentizedStatistic, convert_t_to_z

_PARTICIPANTS_PER_TABLE = 6
_PARTICIPANTS_PER_PASS = 4 * _PARTICIPANTS_PER_TABLE
"""The inner loop adds four tables in one pass."""
_TILE_SIZE = 256
"""The number of voxels in a table row."""


@register_jitable(inline="always")
def compute_squared_t(
    first_sum: Any, second_sum: Any, first_inverse_df: Any, second_inverse_df: Any
) -> Any:
    """Return t² from each sample's flipped sum (see `StudentizedStatistic`), elementwise."""
    residual_fraction = (
        np.float32(1)
        - first_sum * first_sum * first_inverse_df
        - second_sum * second_sum * second_inverse_df
    )
    difference = first_sum - second_sum
    return difference * difference / np.maximum(residual_fraction, np.float32(1e-7))


class SignFlipTables:
    """Reusable lookup tables for one set of sign flips.

    Parameters
    ----------
    samples : sequence of GroupSample
        Each is padded with zero terms to a multiple of ``_PARTICIPANTS_PER_PASS``.
    flips : ndarray of shape (n_flips, n_participants)
    """

    def __init__(self, samples: Comparison, flips: Floats) -> None:
        pass_counts = [-(-len(sample.rows) // _PARTICIPANTS_PER_PASS) for sample in samples]
        self._sample_offsets = np.cumsum([0, *pass_counts]) * _PARTICIPANTS_PER_PASS
        table_count = self._sample_offsets[-1] // _PARTICIPANTS_PER_TABLE
        is_negative = self._stack_samples([flips[:, sample.rows].T < 0 for sample in samples]).T
        bits = is_negative.reshape(len(flips), table_count, _PARTICIPANTS_PER_TABLE)
        table_offsets = np.arange(table_count) << _PARTICIPANTS_PER_TABLE
        patterns = bits @ (1 << np.arange(_PARTICIPANTS_PER_TABLE))
        self._table_rows = np.ascontiguousarray(table_offsets + patterns, np.uint32)
        self._tables = _allocate_aligned_rows(table_count << _PARTICIPANTS_PER_TABLE)
        self._sums = _allocate_aligned_rows(2)

    def compute_max_z(self, statistic: StudentizedStatistic) -> Floats:
        """Return the largest absolute z over voxels under each flip, of shape (n_flips,).

        z increases with |t| at equal df, so only the maximum t for each df is converted.
        """
        order = np.argsort(statistic.design_df, kind="stable")
        unique_dfs, df_offsets = np.unique(statistic.design_df[order], return_index=True)
        df_edges = np.append(df_offsets, len(order))
        terms = self._stack_samples(statistic.terms)
        max_squared_t = np.zeros((len(unique_dfs), len(self._table_rows)), np.float32)
        for tile in iterate_slices(len(order), _TILE_SIZE):
            _fill_tables(terms.take(order[tile], axis=1), self._tables)
            _update_maxima(
                self._tables,
                self._table_rows,
                self._sample_offsets[1] // _PARTICIPANTS_PER_TABLE,
                statistic.inverse_dfs.take(order[tile], axis=1),
                (df_edges.clip(tile.start, tile.stop) - tile.start).astype(np.uint32),
                self._sums,
                max_squared_t,
            )
        z = convert_t_to_z(np.sqrt(max_squared_t), unique_dfs[:, None].astype(np.float32))
        return z.max(axis=0)

    def _stack_samples(self, arrays: list[NDArray[Any]]) -> NDArray[Any]:
        """Stack one array for each sample at that sample's offset, with zeros between."""
        stacked = np.zeros((self._sample_offsets[-1], arrays[0].shape[1]), arrays[0].dtype)
        for offset, array in zip(self._sample_offsets, arrays, strict=False):
            stacked[offset : offset + len(array)] = array
        return stacked


def _allocate_aligned_rows(row_count: int) -> Floats:
    """Allocate rows that start on a 64-byte cache line, which are read 1.5 times as fast."""
    size = row_count * _TILE_SIZE
    buffer = np.zeros(size + 16, np.float32)
    offset = -buffer.ctypes.data % 64 // 4
    return buffer[offset : offset + size].reshape(row_count, _TILE_SIZE)


@njit(cache=True)
def _fill_tables(terms: Floats, tables: Floats) -> None:
    """Double a table's rows for each participant: once with the term added, once subtracted."""
    for participant in range(len(terms)):
        first_row = participant // _PARTICIPANTS_PER_TABLE << _PARTICIPANTS_PER_TABLE
        row_count = 1 << participant % _PARTICIPANTS_PER_TABLE
        if row_count == 1:
            for voxel in range(_TILE_SIZE):
                tables[first_row, voxel] = 0
        for row in range(first_row, first_row + row_count):
            for voxel in range(terms.shape[1]):
                tables[row + row_count, voxel] = tables[row, voxel] - terms[participant, voxel]
            for voxel in range(terms.shape[1]):
                tables[row, voxel] += terms[participant, voxel]


@njit(cache=True, error_model="numpy", fastmath=True)
def _update_maxima(
    tables: Floats,
    table_rows: Ints,
    second_sample_table: int,
    inverse_dfs: Floats,
    df_edges: Ints,
    sums: Floats,
    max_squared_t: Floats,
) -> None:
    """Update ``max_squared_t``, of shape (n_unique_dfs, n_flips), with one tile of voxels."""
    for flip in range(len(table_rows)):
        for table in range(0, table_rows.shape[1], 4):
            sample = int(table >= second_sample_table)
            row_0 = table_rows[flip, table]
            row_1 = table_rows[flip, table + 1]
            row_2 = table_rows[flip, table + 2]
            row_3 = table_rows[flip, table + 3]
            accumulates = table != 0 and table != second_sample_table
            for v in range(_TILE_SIZE):
                pass_sum = tables[row_0, v] + tables[row_1, v] + tables[row_2, v] + tables[row_3, v]
                sums[sample, v] = sums[sample, v] + pass_sum if accumulates else pass_sum
        for df_index in range(len(max_squared_t)):
            if df_edges[df_index] < df_edges[df_index + 1]:
                # Positive floats are ordered like their bits, and an integer maximum vectorizes.
                max_bits = np.float32(max_squared_t[df_index, flip]).view(np.int32)
                for v in range(df_edges[df_index], df_edges[df_index + 1]):
                    squared_t = compute_squared_t(
                        sums[0, v], sums[1, v], inverse_dfs[0, v], inverse_dfs[1, v]
                    )
                    max_bits = max(max_bits, np.float32(squared_t).view(np.int32))
                max_squared_t[df_index, flip] = np.int32(max_bits).view(np.float32)
