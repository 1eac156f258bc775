"""Matches the tensors of an optimized model to those of the original, by name and then by value."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from ...programs.program import Array, Shape

Tensors = Mapping[str, Array]

# Tensors are matched by value on this many evenly spaced elements.
FINGERPRINT_LENGTH = 256
# The distances of fingerprints, relative to their norms. Below the first, two tensors are equal except for rounding.
# Unrelated tensors are about 0.7 apart.
MAX_EQUAL_DISTANCE = 1e-4
MAX_SIMILAR_DISTANCE = 0.4
# The tensor of the same name is the match, unless another one is nearer by this factor.
NAME_PREFERENCE_FACTOR = 3
# Comparing all tensors of one shape in pairs is quadratic. So they are matched in blocks of this many, each with the
# original's tensors of the same names, and with those up to MAX_INDEX_DISTANCE away in execution order.
BLOCK_TENSOR_COUNT = 1024
MAX_INDEX_DISTANCE = 1024
# The matches of this many tensors at the end of a block determine where the search for the next block starts.
ANCHOR_TENSOR_COUNT = 64


def match_tensors(original: Tensors, optimized: Tensors) -> dict[str, str]:
    """Map names in `optimized` to names in `original`. Both are in topological order."""
    original_groups = _group_by_shape(original)
    matches: dict[str, str] = {}
    for shape, optimized_group in _group_by_shape(optimized).items():
        if shape in original_groups:
            matches |= dict(_match_group(original_groups[shape], optimized_group))
    return matches


def _group_by_shape(tensors: Tensors) -> dict[Shape, dict[str, Array]]:
    groups: dict[Shape, dict[str, Array]] = defaultdict(dict)
    for name, value in tensors.items():
        if value.dtype.kind != "O":
            groups[value.shape][name] = value
    return groups


def _match_group(original: Tensors, optimized: Tensors) -> Iterator[tuple[str, str]]:
    original_names = list(original)
    original_indices = {name: index for index, name in enumerate(original_names)}
    # The index in `original` at which the counterparts of the next block are expected.
    start_index, remaining_count = 0, len(optimized)
    for block in itertools.batched(optimized, BLOCK_TENSOR_COUNT, strict=False):
        end_index = start_index + (len(original) - start_index) * len(block) // remaining_count
        indices = {original_indices[name] for name in block if name in original}
        indices.update(range(len(original))[max(start_index - MAX_INDEX_DISTANCE, 0) : end_index + MAX_INDEX_DISTANCE])
        candidates = {original_names[index]: original[original_names[index]] for index in sorted(indices)}
        matches = dict(_match_block(candidates, {name: optimized[name] for name in block}))
        yield from matches.items()
        # The median ignores the few tensors that equal a distant one.
        last_indices = [original_indices[matches[name]] for name in block[-ANCHOR_TENSOR_COUNT:] if name in matches]
        start_index = statistics.median_high(last_indices) if last_indices else end_index
        remaining_count -= len(block)


def _match_block(original: Tensors, optimized: Tensors) -> Iterator[tuple[str, str]]:
    """A name is trusted unless the values contradict it, because converters number their tensors afresh."""
    original_names, distances = list(original), _compute_distances(optimized, original)
    original_indices = {name: index for index, name in enumerate(original_names)}
    unmatched_rows, equal_columns = {}, set()
    for row, name in enumerate(optimized):
        candidates = [original_indices[name]] if name in original_indices else []
        candidates.append(int(distances[row].argmin()))
        column = next((column for column in candidates if distances[row, column] <= MAX_EQUAL_DISTANCE), None)
        if column is None:
            unmatched_rows[name] = row
        else:
            equal_columns.add(column)
            yield name, original_names[column]
    distances[:, list(equal_columns)] = np.inf
    nearest_rows = distances.argmin(0)
    for name, row in unmatched_rows.items():
        column = int(distances[row].argmin())
        is_similar = nearest_rows[column] == row and distances[row, column] <= MAX_SIMILAR_DISTANCE
        named_distance = distances[row, original_indices[name]] if name in original_indices else np.inf
        is_contradicted = is_similar and named_distance > NAME_PREFERENCE_FACTOR * distances[row, column]
        if named_distance < np.inf and not is_contradicted:
            yield name, name
        elif is_similar:
            yield name, original_names[column]


def _compute_distances(row_tensors: Tensors, column_tensors: Tensors) -> Array:
    rows, columns = _stack_fingerprints(row_tensors), _stack_fingerprints(column_tensors)
    row_norms, column_norms = np.linalg.norm(rows, axis=1)[:, None], np.linalg.norm(columns, axis=1)
    squared_distances = np.maximum(row_norms**2 + column_norms**2 - 2 * rows @ columns.T, 0)
    return np.asarray(np.sqrt(squared_distances) / np.maximum(row_norms + column_norms, np.finfo(float).tiny))


def _stack_fingerprints(tensors: Tensors) -> Array:
    size = next(iter(tensors.values())).size
    indices = np.linspace(0, size - 1, min(size, FINGERPRINT_LENGTH)).astype(int)
    fingerprints = np.stack([value.flat[indices].astype(float) for value in tensors.values()])
    # The logarithmic scale keeps an attention mask from hiding the other elements.
    return np.asarray(np.arcsinh(np.nan_to_num(fingerprints)))
