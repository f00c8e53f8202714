"""Removal of the source code that cannot change a result: docstrings, logging and progress bars."""

import ast
import re

LOGGING_CALL = re.compile(
    r"(_?logger|_?LOGGER|logging|logging\.getLogger\(.*\))\.(debug|info|warning|error|exception|critical|log)"
)
REPORTING_MODULES = {"logging", "tqdm", "tqdm.auto"}
PURE_FUNCTIONS = {"float", "format", "int", "join", "len", "max", "min", "repr", "round", "str", "sum"}


def normalize_source(source: bytes) -> ast.AST:
    """Parse `source`, and return its syntax tree without the nodes that only report or document."""
    return _Normalizer().visit(ast.parse(source))


def _get_function_name(call: ast.Call) -> str:
    return getattr(call.func, "id", getattr(call.func, "attr", ""))


def _may_have_side_effect(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return _get_function_name(node) not in PURE_FUNCTIONS
    return isinstance(node, ast.NamedExpr | ast.Yield)


class _Normalizer(ast.NodeTransformer):
    def visit_Name(self, node: ast.AST) -> ast.AST:
        return node  # skips the generic traversal of the most frequent nodes

    visit_Constant = visit_Name

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.Expr] | None:
        value = node.value
        if isinstance(value, ast.Constant):
            return None
        if isinstance(value, ast.Call) and LOGGING_CALL.fullmatch(ast.unparse(value.func)):
            # In `logger.info("loss %f", train_step())`, the inner call still counts.
            children = (child for argument in value.args for child in ast.walk(argument))
            return [ast.Expr(c) for c in children if isinstance(c, ast.expr) and _may_have_side_effect(c)]
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        is_logger = isinstance(node.value, ast.Call) and _get_function_name(node.value) == "getLogger"
        return None if is_logger else self.generic_visit(node)

    def visit_Import(self, node: ast.Import) -> ast.AST | None:
        return None if {alias.name for alias in node.names} <= REPORTING_MODULES else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.module in REPORTING_MODULES and not node.level else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if getattr(node.test, "id", "") == "TYPE_CHECKING" else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if (name := _get_function_name(node)) == "tqdm":
            iterables = node.args or [keyword.value for keyword in node.keywords if keyword.arg == "iterable"]
            return iterables[0] if iterables else node.func
        if name == "run_tasks":
            del node.args[2:3]  # the title of its progress bar
        return node
