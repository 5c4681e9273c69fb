"""Rewrite `super()`, which numba cannot compile, as a call to a compiled built-in."""

import ast
import dis
import linecache
from types import CodeType, FunctionType

from numba import types
from numba.extending import models, register_model

from abm_swim.compiler.dependencies import iter_code_objects
from abm_swim.compiler.diagnostics import NotCompilable

SUPER_NAME, OWNER_NAME = "_super_", "_owner_"  # the globals that the rewritten code reads


class OwnerType(types.Dummy):
    """The type of the class that defines a method. `super()` searches the classes after it."""

    def __init__(self, cls: type) -> None:
        super().__init__(f"Owner({id(cls)})")
        self.cls = cls


register_model(OwnerType)(models.OpaqueModel)


def rewrite_super_calls(method: FunctionType) -> CodeType:
    """Recompile `method` from its source, with `_super_(_owner_, self)` for each `super()`.

    Args:
        method: A function that calls `super()`.

    Returns:
        The new code.

    Raises:
        NotCompilable: If the source is missing or changed, or `super` names another class.
    """
    code = method.__code__
    tree = ast.parse("".join(linecache.getlines(code.co_filename, method.__globals__)))

    def compile_method() -> CodeType | None:
        candidates = iter_code_objects(compile(tree, code.co_filename, "exec"))
        key = (code.co_name, code.co_firstlineno)
        return next((c for c in candidates if (c.co_name, c.co_firstlineno) == key), None)

    recompiled = compile_method()
    if recompiled is None or _get_bytecode_signature(recompiled) != _get_bytecode_signature(code):
        cause = "super() compiles only while its source file is unchanged; import it again"
        raise NotCompilable(code.co_filename, code.co_firstlineno, cause)
    lines = {line for _, _, line in code.co_lines()}
    default_arguments = [*code.co_qualname.split(".")[-2:-1], *code.co_varnames[:1]]
    for node in ast.walk(tree):
        is_super = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super"
        if isinstance(node, ast.Call) and is_super and node.lineno in lines:
            if node.args and [*map(ast.unparse, node.args)] != default_arguments:
                cause = "super() compiles only without arguments; write Parent.method(self)"
                raise NotCompilable(code.co_filename, node.lineno, cause)
            node.func = ast.copy_location(ast.Name(SUPER_NAME, ast.Load()), node)
            node.args = [ast.Name(name, ast.Load()) for name in (OWNER_NAME, code.co_varnames[0])]
            ast.fix_missing_locations(node)
    return compile_method() or code


def _get_bytecode_signature(code: CodeType) -> list[object]:
    instructions = (i for i in dis.get_instructions(code) if i.opname != "PUSH_NULL")
    return [i.argval for i in instructions if i.opcode not in dis.hasjrel]
