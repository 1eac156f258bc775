"""The rule for string attributes. The ONNX checker accepts any text, and runtimes accept values of newer opsets."""

from ..program import Node
from ..schemas import get_schema
from ..signatures import get_enumeration_values
from .reasons import ValidityReason
from .rule import ValidationContext, ValidityRule


def _has_unknown_enumeration_value(node: Node, context: ValidationContext) -> bool:
    for key, value in node.attrs.items():
        if type(value) is str and not node.domain and key in get_schema(node.op, context.opset).attributes:
            legal_values = get_enumeration_values(node.op, context.opset, key)
            if legal_values and value not in legal_values:
                return True
    return False


RULES = (ValidityRule(ValidityReason.MODE_NOT_IN_THIS_OPSET, None, _has_unknown_enumeration_value),)
