"""The Python half of sites.ts. Reads a JSON list of sources, and prints the sites of each."""

import ast
import copy
import json
import sys

SWAPS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.And: ast.Or,
    ast.Or: ast.And,
}


def edits(node, in_function):
    """Yields a part of the node, and the text to put in its place."""
    if isinstance(node, ast.Constant):
        if isinstance(node.value, bool):
            yield node, repr(not node.value)
        elif isinstance(node.value, (int, float)):
            yield node, repr(node.value + 1)
        elif isinstance(node.value, str):
            yield node, repr(node.value + "x")
    elif isinstance(node, (ast.BinOp, ast.BoolOp)) and type(node.op) in SWAPS:
        swapped = copy.copy(node)
        swapped.op = SWAPS[type(node.op)]()
        yield node, f"({ast.unparse(swapped)})"
    elif isinstance(node, ast.Compare):
        swapped = copy.copy(node)
        swapped.ops = [SWAPS[type(op)]() for op in node.ops]
        yield node, ast.unparse(swapped)
    elif isinstance(node, (ast.If, ast.IfExp)):
        yield node.test, f"not ({ast.unparse(node.test)})"
    elif isinstance(node, ast.Return) and node.value and ast.unparse(node.value) != "None":
        yield node, "return None"
    elif isinstance(node, (ast.Expr, ast.Raise)) and in_function:
        yield node, "pass"


def sites_of(source):
    # The parser counts columns in UTF-8 bytes, and the caller in UTF-16 units.
    lines = source.encode().splitlines(keepends=True)
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line.decode().encode("utf-16-le")) // 2)

    def offset(line, column):
        return starts[line - 1] + len(lines[line - 1][:column].decode().encode("utf-16-le")) // 2

    def visit(node, owner):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return  # A docstring.
        for part, replacement in edits(node, owner is not None):
            start = offset(part.lineno, part.col_offset)
            end = offset(part.end_lineno, part.end_col_offset)
            yield {"start": start, "end": end, "replacement": replacement, "owner": owner}
        if isinstance(node, ast.JoinedStr):
            return  # Before Python 3.12, the parts of an f-string have no places of their own.
        is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
        body = node.body if is_function else [node.body] if isinstance(node, ast.Lambda) else []
        for child in ast.iter_child_nodes(node):
            yield from visit(child, offset(body[0].lineno, body[0].col_offset) if child in body else owner)

    return list(visit(ast.parse(source), None))


json.dump([sites_of(source) for source in json.load(sys.stdin)], sys.stdout)
