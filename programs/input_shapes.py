"""Derive the shapes of a model's inputs from the sizes of its symbolic dimensions."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from . import dtypes
from .dimension_expressions import parse_dimension_expression
from .errors import UsageError, create_unknown_name_error
from .program import Shape, TensorType

# An inclusive range of sizes.
SizeRange = tuple[int, int]
# Maps a dimension to the dimensions whose sum it equals. One summand makes two dimensions equal.
Constraints = Mapping[str, tuple[str, ...]]

# The number of sum constraints is cubic in the number of dimensions, so only the first ones are combined.
MAX_SUMMED_DIMENSIONS = 4
# Starts the generated name of a dimension that the model leaves unknown.
UNKNOWN_DIMENSION_PREFIX = "?#"


class DimensionRole(Enum):
    BATCH = auto()
    # The past length of a key-value cache, which may be 0.
    CACHE = auto()
    IMAGE_SIDE = auto()
    LENGTH = auto()


# The first role whose pattern occurs in the name of a dimension applies. Other dimensions get a role by their axis.
ROLE_PATTERNS = {DimensionRole.BATCH: "batch", DimensionRole.CACHE: "past|cache", DimensionRole.LENGTH: "seq|time|len"}
# The size of the first dimension of each role, and the step to the next one. They are small for speed, but an image
# must allow five poolings.
TYPICAL_SIZES = {
    DimensionRole.BATCH: (2, 1),
    DimensionRole.CACHE: (5, 1),
    DimensionRole.IMAGE_SIDE: (64, 32),
    DimensionRole.LENGTH: (6, 1),
}


@dataclass(frozen=True)
class SizeAssignment:
    # A size for each variable. A constraint takes precedence.
    sizes: Mapping[str, int]
    constraints: Constraints = field(default_factory=dict)

    def replace_sizes(self, sizes: Mapping[str, int]) -> SizeAssignment:
        return replace(self, sizes={**self.sizes, **sizes})


class ShapeSpace:
    """The shapes that the inputs of a model declare. Its variables are the dimensions that are not expressions."""

    def __init__(self, input_types: Mapping[str, TensorType], size_ranges: Mapping[str, SizeRange]) -> None:
        """`size_ranges` restricts the named dimensions."""
        self.size_ranges = size_ranges
        self._input_dims = {name: _name_unknown_dims(name, tensor_type) for name, tensor_type in input_types.items()}
        texts = [dim for dims in self._input_dims.values() for dim in dims if isinstance(dim, str)]
        self._expressions = {
            text: expression for text in dict.fromkeys(texts) if (expression := parse_dimension_expression(text, texts))
        }
        # The role of each variable, and the axis at which each dimension first occurs.
        self.roles: dict[str, DimensionRole] = {}
        self._axes: dict[str, int] = {}
        for name, dims in self._input_dims.items():
            is_image = len(dims) == 4 and dims[1] in (1, 3) and dtypes.is_float(input_types[name].dtype)
            for axis, dim in enumerate(dims):
                if isinstance(dim, str):
                    self._add_dimension(dim, axis, is_image and not re.search("past|cache|mask", name.lower()))
        self._check_dimension_names()

    def get_typical_sizes(self) -> dict[str, int]:
        """Return a different size for each variable, so that confusing two axes changes the result."""
        sizes: dict[str, int] = {}
        for name, role in self.roles.items():
            sizes[name] = next(size for size in itertools.count(*TYPICAL_SIZES[role]) if size not in sizes.values())
        return sizes

    def select_variables(self, *roles: DimensionRole) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def get_named_constraints(self) -> Constraints:
        """Return the constraint that decoders state only by name: `total_sequence_length` includes the cache."""
        lengths, caches = self.select_variables(DimensionRole.LENGTH), self.select_variables(DimensionRole.CACHE)
        totals = [name for name in lengths if "total" in name.lower()]
        others = [name for name in lengths if name not in totals]
        return dict.fromkeys(totals, (caches[0], others[0])) if caches and others else {}

    def _get_axis_constraints(self) -> Constraints:
        """Return constraints that give one size to the variables of one role that first occur at the same axis."""
        first_names: dict[tuple[DimensionRole, int], str] = {}
        constraints = {}
        for name, role in self.roles.items():
            if (first_name := first_names.setdefault((role, self._axes[name]), name)) != name:
                constraints[name] = (first_name,)
        return constraints

    def get_role_constraints(self) -> Constraints:
        """Return constraints that give one size to the variables of each role, except for the named constraints."""
        constraints: dict[str, tuple[str, ...]] = {}
        named_constraints = self.get_named_constraints()
        for role in DimensionRole:
            names = [name for name in self.select_variables(role) if name not in named_constraints]
            constraints |= _constrain_to_equal(names)
        return {**constraints, **named_constraints}

    def generate_constraints(self) -> Iterator[Constraints]:
        """Yield the relations between dimensions that a model may require without declaring them, likeliest first."""
        yield self.get_named_constraints()
        yield {**self._get_axis_constraints(), **self.get_named_constraints()}
        lengths = self.select_variables(DimensionRole.LENGTH, DimensionRole.CACHE)
        batches = self.select_variables(DimensionRole.BATCH)
        equal_batches = _constrain_to_equal(batches)
        mask_lengths = [dims[-1] for name, dims in self._input_dims.items() if "mask" in name.lower() and dims]
        totals = [dim for dim in dict.fromkeys([*mask_lengths, *lengths]) if isinstance(dim, str)]
        for total in totals[:MAX_SUMMED_DIMENSIONS]:
            for summands in itertools.combinations(lengths[:MAX_SUMMED_DIMENSIONS], 2):
                if total not in summands:
                    yield {**equal_batches, total: summands}
        yield self.get_role_constraints()
        yield _constrain_to_equal(list(self.roles))

    def compute_sizes(self, assignment: SizeAssignment) -> dict[str, int] | None:
        """Return the size of every dimension, or None if an expression has no valid size."""
        sizes = {name: self._clip_size(name, size) for name, size in assignment.sizes.items()}
        for name, summands in assignment.constraints.items():
            sizes[name] = self._clip_size(name, sum(sizes[summand] for summand in summands))
        for text, expression in self._expressions.items():
            size = sizes[text] if text in sizes else expression.compute_size(sizes)
            if size is None:
                return None
            sizes[text] = self._clip_size(text, size)
        return sizes

    def compute_shapes(self, assignment: SizeAssignment) -> dict[str, Shape] | None:
        sizes = self.compute_sizes(assignment)
        if sizes is None:
            return None
        return {
            name: tuple(sizes[dim] if isinstance(dim, str) else dim for dim in dims)
            for name, dims in self._input_dims.items()
        }

    def _clip_size(self, name: str, size: int) -> int:
        minimum, maximum = self.size_ranges.get(name, (size, size))
        return min(max(size, minimum), maximum)

    def _add_dimension(self, text: str, axis: int, is_image: bool) -> None:
        expression = self._expressions.get(text)
        for name in expression.variable_names.values() if expression else (text,):
            if name not in self.roles:
                self.roles[name], self._axes[name] = _choose_role(name, axis, is_image), axis

    def _check_dimension_names(self) -> None:
        valid_names = [
            name for name in (*self.roles, *self._expressions) if not name.startswith(UNKNOWN_DIMENSION_PREFIX)
        ]
        for name in self.size_ranges:
            if not valid_names:
                raise UsageError(f"--dim {name}: the model has no named dimension.")
            if name not in valid_names:
                raise create_unknown_name_error("dimension", name, valid_names)


def _name_unknown_dims(input_name: str, tensor_type: TensorType) -> list[int | str]:
    """Unknown dimensions share a variable if they are at axis 0, or at the same axis of inputs of the same rank."""
    if tensor_type.dims is None:
        raise UsageError(f"The input {input_name!r} has no declared shape, so give its values with --inputs.")
    rank = len(tensor_type.dims)
    names = [UNKNOWN_DIMENSION_PREFIX + (f"{axis}/{rank}" if axis else "0") for axis in range(rank)]
    return [name if dim is None else dim for name, dim in zip(names, tensor_type.dims)]


def _constrain_to_equal(names: list[str]) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(names[1:], tuple(names[:1]))


def _choose_role(name: str, axis: int, is_image: bool) -> DimensionRole:
    for role, pattern in ROLE_PATTERNS.items():
        if re.search(pattern, name.lower()):
            return role
    if axis == 0:
        return DimensionRole.BATCH
    return DimensionRole.IMAGE_SIDE if is_image and axis >= 2 else DimensionRole.LENGTH
