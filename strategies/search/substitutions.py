"""Derives edits from the comparisons of a pass: where one operand occurs in the program, the other replaces it.

This is the input-to-state correspondence of fuzzers for binary formats, applied to the parts of a graph.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...programs import dtypes, edits, schemas, signatures
from ...programs.program import Array, DType, Program
from ..builder import Builder
from ..family import MIN_OPSET
from . import values
from .nodes import redraw_node, replace_operator

# Modifies `builder.program`, or raises one of EDIT_ERRORS.
ProgramEdit = Callable[[Builder], object]
# [relation, left, right], from `ConditionRecorder.list_comparisons`.
Comparison = Sequence[Any]

# A comparison that holds is a guard that was passed, unless it is among this many last ones.
FRONTIER_LENGTH = 2
# A small integer occurs many times in a program. The rules are ordered, so the unlikely edits are omitted.
MAX_EDITS_PER_COMPARISON, MAX_PAIR_COUNT = 16, 3
# The recorder reports this many elements of an array.
MAX_REPORTED_ELEMENTS = 12
# A float32 constant may be compared after a conversion to float64.
RELATIVE_TOLERANCE = 1e-6
# By AttributeProto type, the conversion of an operand. Each raises TypeError for an operand of another kind.
ATTRIBUTE_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "INT": lambda value: range(value).stop,
    "FLOAT": lambda value: value + 0.0,
    "STRING": lambda value: value + "",
    "INTS": lambda value: [range(element).stop for element in value],
}


def generate_substitutions(
    builder: Builder, program: Program, comparisons: Sequence[Comparison]
) -> Iterator[ProgramEdit]:
    """Yield edits of `program` that may change the outcome of a comparison, beginning with the first comparison."""
    seen_pairs: list[tuple[Any, Any]] = []
    for index, comparison in enumerate(comparisons):
        pairs = [pair for pair in list_replacements(comparison, index < FRONTIER_LENGTH) if pair not in seen_pairs]
        seen_pairs += pairs
        groups = (builder.shuffled(edit for pair in pairs for edit in rule(program, *pair)) for rule in RULES)
        yield from itertools.islice(itertools.chain.from_iterable(groups), MAX_EDITS_PER_COMPARISON)


def list_replacements(comparison: Comparison, is_frontier: bool) -> list[tuple[Any, Any]]:
    """Return the pairs (old, new) for which replacing old by new changes the outcome of `comparison`."""
    relation, left, right = comparison
    if relation == "in" and isinstance(right, list):
        if left in right:
            return [(left, left + 1)] if is_frontier and type(left) is int else []
        return [pair for member in right for pair in _list_equalizing_pairs(left, member)]
    if relation == "==" and left != right:
        return _list_equalizing_pairs(left, right)
    if not (is_frontier and _is_number(left) and _is_number(right)):
        return []
    step = 1 if type(left) is type(right) is int else 0.5
    if relation == "==":
        return [(left, left + step)]
    if left < right or (relation == "<=" and left == right):
        return [(left, right + step), (right, left - step)]
    return [(left, right - step), (right, left + step)]


def _list_equalizing_pairs(left: Any, right: Any) -> list[tuple[Any, Any]]:
    pairs = [(left, right), (right, left)]
    if isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        differing = [(first, second) for first, second in zip(left, right) if first != second]
        pairs += _list_equalizing_pairs(*differing[0]) if differing else []
    elif isinstance(left, list) and isinstance(right, list):
        pairs.append((len(left), len(right)))
    return [(old, new) for old, new in pairs if new is not None]


def measure_similarity(left: Any, right: Any) -> float:
    """Return the fraction of equal elements of two nested lists, which rewards progress within one comparison."""
    if isinstance(left, list) and isinstance(right, list) and len(left) == len(right) > 0:
        return sum(map(measure_similarity, left, right)) / len(left)
    return float(left == right)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _is_number_list(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_number, value))


def _is_close(first: Any, second: Any) -> bool:
    if _is_number(first) and _is_number(second):
        return math.isclose(first, second, rel_tol=RELATIVE_TOLERANCE)
    return type(first) is type(second) and not isinstance(first, np.ndarray) and bool(first == second)


def _list_elements(array: Array) -> list[Any]:
    return list(array.flat[:MAX_REPORTED_ELEMENTS].tolist())


def _substitute_operator(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    if isinstance(new, str) and new in signatures.get_operator_names(program.opset):
        for node_index, node in enumerate(program.nodes):
            if node.op == old:
                yield partial(replace_operator, node_index=node_index, operator=new)


def _substitute_operand(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    if isinstance(new, str) and new in edits.get_value_names(program):
        for node_index, node in enumerate(program.nodes):
            if old in node.inputs:
                edit = partial(values.set_operand, node_index=node_index, input_index=node.inputs.index(old), name=new)
                yield from (edit, partial(values.apply_and_repair, edit))


def _substitute_constant(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    for name, array in program.weights.items():
        elements = _list_elements(array)
        if elements == old and _is_number_list(new):
            is_vector = array.ndim == 1 or len(new) != array.size
            yield partial(values.set_constant, name=name, value=new if is_vector else np.reshape(new, array.shape))
        elif not (_is_number(new) and array.size and array.dtype.kind in "iuf"):
            continue
        elif elements == old or (array.dtype.kind == "f" and _is_number(old) and old in array):
            yield partial(values.set_elements, name=name, indices=range(array.size), value=new)
        elif array.size <= MAX_REPORTED_ELEMENTS:
            for index, element in enumerate(elements):
                if _is_close(element, old):
                    yield partial(values.set_elements, name=name, indices=[index], value=new)


def _substitute_equal_integers(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    """Change two constants at once, such as the bounds of adjacent slices, because an earlier guard compares them."""
    if type(old) is type(new) is int:
        names = [name for name, array in program.weights.items() if array.dtype.kind == "i" and old in array]
        for pair in itertools.islice(itertools.combinations(names, 2), MAX_PAIR_COUNT):
            yield partial(_replace_integer, names=pair, old=old, new=new)


def _replace_integer(builder: Builder, names: Sequence[str], old: int, new: int) -> None:
    for name in names:
        values.set_elements(builder, name, np.flatnonzero(builder.program.weights[name] == old).tolist(), new)


def _substitute_missing_scalar(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    """A function that reads a scalar constant typically returns None for any other value."""
    if old is None and _is_number(new):
        for name, array in program.get_inputs_and_weights().items():
            if array.ndim or name in program.inputs:
                yield partial(values.set_constant, name=name, value=new if dtypes.is_float(array.dtype) else [new])
            elif dtypes.is_float(array.dtype) and array.dtype != dtypes.FLOAT32:
                yield partial(_convert_element_type, old=array.dtype, new=dtypes.FLOAT32)


def _substitute_attribute(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    for node_index, node in enumerate(program.nodes):
        for key, attribute in schemas.get_schema(node.op, program.opset).attributes.items():
            current, value = node.attrs.get(key, attribute.default), new
            if isinstance(current, list) and _is_number(old) and old in current:
                value = [new if element == old else element for element in current]
            # The pass supplies its own default for an omitted attribute that has none in the schema.
            elif not (_is_close(current, old) or (key not in node.attrs and None in (old, current))):
                continue
            try:
                value = ATTRIBUTE_CONVERSIONS[attribute.kind](value)
            except KeyError, TypeError:
                continue
            if value != []:
                edit = partial(values.set_node_attribute, node_index=node_index, key=key, value=value)
                yield partial(_apply_with_optional_repair, edit)


def _substitute_shape(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    """`old` is a shape, or a slice of one."""
    if _is_number_list(old) and _is_number_list(new):
        for name, array in program.get_inputs_and_weights().items():
            shape = list(array.shape)
            for start in range(len(shape) - len(old), -1, -1):
                if shape[start : start + len(old)] == old and (old or not shape):
                    new_shape = [*shape[:start], *new, *shape[start + len(old) :]]
                    edit = partial(values.set_shape, names=[name], shape=new_shape)
                    yield partial(_apply_with_optional_repair, edit)


def _substitute_count(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    """`old` is a rank, a number of elements or operands, or the opset."""
    if not (type(old) is type(new) is int and 0 <= new <= values.MAX_SIZE):
        return
    if old == program.opset and new >= MIN_OPSET:
        yield partial(values.apply_and_repair, partial(_set_opset, opset=new))
    for name, array in program.get_inputs_and_weights().items():
        if array.ndim == old:
            yield partial(_apply_with_optional_repair, partial(values.set_rank, name=name, rank=new))
        if array.size == old and new == 1:
            yield partial(values.set_shape, names=[name], shape=[] if dtypes.is_float(array.dtype) else [1])
    for node_index, node in enumerate(program.nodes):
        if len(node.inputs) == old:
            yield partial(_set_operand_count, node_index=node_index, count=new)


def _substitute_size(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    if type(old) is type(new) is int and 0 < new <= values.MAX_SIZE:
        arrays = program.get_inputs_and_weights()
        if any(old in array.shape for array in arrays.values()):
            yield partial(values.resize_dimension, old_size=old, new_size=new)
        for name, array in arrays.items():
            for axis in (axis for axis, size in enumerate(array.shape) if size == old):
                shape = [*array.shape[:axis], new, *array.shape[axis + 1 :]]
                yield partial(_apply_with_optional_repair, partial(values.set_shape, names=[name], shape=shape))


def _substitute_element_type(program: Program, old: Any, new: Any) -> Iterator[ProgramEdit]:
    float_types = {dtypes.to_onnx_type(np.dtype(name)): np.dtype(name) for name in ("float16", "float32", "float64")}
    if type(old) is type(new) is int and old in float_types and new in float_types:
        yield partial(_convert_element_type, old=float_types[old], new=float_types[new])


def _convert_element_type(builder: Builder, old: DType, new: DType) -> None:
    edits.convert_dtype(builder.program, old, new)


def _apply_with_optional_repair(edit: ProgramEdit, builder: Builder) -> None:
    """A repair may undo what earlier edits have achieved, and the next comparisons may lead to a valid program."""
    if builder.one_in(2):
        values.apply_and_repair(edit, builder)
    else:
        edit(builder)


def _set_opset(builder: Builder, opset: int) -> None:
    builder.require(opset <= builder.max_opset, "unsupported")
    edits.convert_opset(builder.program, opset)


def _set_operand_count(builder: Builder, node_index: int, count: int) -> None:
    node = builder.program.nodes[node_index]
    builder.require(0 < count <= values.MAX_RANK, "too-many-operands")
    if count < len(node.inputs):
        del node.inputs[count:]
    else:
        # Placeholders, which the recipe replaces.
        node.inputs += [builder.constant(0).name for _ in range(count - len(node.inputs))]
        builder.require(redraw_node(builder, node_index, node.op), "too-many-operands")


# In the order of their probability.
RULES = (
    _substitute_operator,
    _substitute_operand,
    _substitute_constant,
    _substitute_shape,
    _substitute_missing_scalar,
    _substitute_attribute,
    _substitute_equal_integers,
    _substitute_element_type,
    _substitute_count,
    _substitute_size,
)
