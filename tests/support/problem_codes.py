"""Finds the problem codes in the source, and renders the manual's list. Run this module to rewrite that list."""

import ast
import re

from resolver.codes import CODES_BY_SUBJECT
from tests.support.project import SOURCE_ROOT

PAGE = SOURCE_ROOT / "docs/reference/problems.md"
_CODE = r"[a-z0-9]+(-[a-z0-9]+)*"


def rendered_page():
    introduction = PAGE.read_text(encoding="utf-8").partition("-->\n")[0]
    lines = [f"{introduction}-->"]
    for subject, codes in CODES_BY_SUBJECT.items():
        lines += ["", f"## {subject}", "", "| Code | Meaning |", "|---|---|"]
        lines += [f"| `{code}` | {meaning} |" for code, meaning in sorted(codes.items())]
    return "\n".join(lines) + "\n"


def scan(sources):
    """Return the codes that are raised and those that are compared with, each as {code: "file:line"}.

    A code is raised where it is passed to `Problem`, or to any parameter named `code`. An expression that cannot be
    followed to a string is returned as its own text, which no table holds.
    """
    trees = {file: ast.parse(text) for file, text in sources.items()}
    takers = {file: _takers(tree, "code") for file, tree in trees.items()}
    public = {"Problem": 0} | {name: at for own in takers.values() for name, at in own.items() if name[0] != "_"}
    constants = [node for tree in trees.values() for node in tree.body if isinstance(node, ast.Assign)]
    raised, compared = {}, {}
    for file, tree in trees.items():
        for value in _arguments(tree, "code", public | takers[file]):
            raised |= dict.fromkeys(_codes(value, tree, constants), f"{file}:{value.lineno}")
        for node in ast.walk(tree):
            if isinstance(node, ast.Compare) and getattr(node.left, "attr", "") == "code":
                compared |= dict.fromkeys(_strings(ast.walk(node)), f"{file}:{node.lineno}")
    return raised, compared


def _takers(tree, parameter):
    """Each function that has the parameter, and the parameter's position in a call."""
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    names = {node.name: [arg.arg for arg in node.args.args if arg.arg not in ("self", "cls")] for node in functions}
    return {function: own.index(parameter) for function, own in names.items() if parameter in own}


def _arguments(tree, parameter, positions):
    """Each expression that a call gives for the parameter, by keyword or at the function's position for it."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        yield from (keyword.value for keyword in call.keywords if keyword.arg == parameter)
        if (position := positions.get(ast.unparse(call.func).rpartition(".")[2])) is not None:
            yield from call.args[position : position + 1]


def _codes(value, tree, constants):
    match value:
        case ast.Constant(code):
            return [code]
        case ast.IfExp(body=one, orelse=other):
            return _codes(one, tree, constants) + _codes(other, tree, constants)
        case ast.JoinedStr([ast.Constant(prefix), ast.FormattedValue(ending)]):
            return [prefix + text for text in _codes(ending, tree, constants)]
        case ast.Attribute(attr="code"):
            return []  # Another problem's code is passed on.
        case ast.Name(name):
            nodes = constants if name.isupper() else ast.walk(tree)
            values = [n.value for n in nodes if isinstance(n, ast.Assign) and ast.unparse(n.targets[0]) == name]
            takers = _takers(tree, name)
            if takers and name != "code":  # What is passed as `code` is found at each call.
                values += _arguments(tree, name, takers)
            if values or (takers and name == "code"):
                return [code for each in values for code in _codes(each, tree, constants)]
    if isinstance(value, ast.Name | ast.Subscript):
        # The code comes out of a (code, message, hint) tuple that the module builds elsewhere.
        firsts = (node.elts[0] for node in ast.walk(tree) if isinstance(node, ast.Tuple) and len(node.elts) == 3)
        if found := [text for text in _strings(firsts) if "-" in text and re.fullmatch(_CODE, text)]:
            return found
    return [ast.unparse(value)]


def _strings(nodes):
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


if __name__ == "__main__":
    PAGE.write_text(rendered_page(), encoding="utf-8")
