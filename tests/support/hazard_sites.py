"""Finds, in the source, every place that raises a hazard or runs a rule that does."""

import ast
import importlib
import inspect
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import moorage
from moorage.blueprint import HazardType

PACKAGE = Path(moorage.__file__).parent


@dataclass(frozen=True)
class Module:
    path: Path
    tree: ast.Module

    @property
    def name(self):
        parts = self.path.relative_to(PACKAGE.parent).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    @cached_property
    def local_names(self):
        """The nodes that name a function's own variable, which may hide a global of that name."""
        found = set()
        for function in ast.walk(self.tree):
            if isinstance(function, ast.FunctionDef):
                nodes = list(ast.walk(function))
                names = [node for node in nodes if isinstance(node, ast.Name)]
                bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
                bound |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
                found |= {node for node in names if node.id in bound}
        return found

    def value_of(self, node):
        """What `name` or `module.name` means at the top level of this module, or None."""
        if isinstance(node, ast.Name) and node not in self.local_names:
            return vars(importlib.import_module(self.name)).get(node.id)
        if isinstance(node, ast.Attribute) and inspect.ismodule(owner := self.value_of(node.value)):
            return getattr(owner, node.attr, None)
        return None

    def hazard_names(self, node):
        """Those that the code under a node mentions: by their entry, or in a `Hazard(...)`."""
        names = set()
        for inner in ast.walk(node):
            if is_use(inner) and isinstance(entry := self.value_of(inner), HazardType):
                names.add(entry.name)
            elif is_raise(inner) and inner.args and is_uncatalogued(inner):
                names.add(getattr(inner.args[0], "value", ast.unparse(inner.args[0])))
        return names


def is_use(node):
    return isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)


def is_uncatalogued(call):
    return isinstance(call.func, ast.Name) and call.func.id == "Hazard"


def is_raise(node):
    """`ENTRY.hazard(...)` or `Hazard(...)`. One with no text only serves to look up its name."""
    return isinstance(node, ast.Call) and (
        is_uncatalogued(node)
        or (getattr(node.func, "attr", "") == "hazard" and not ast.unparse(node).endswith("('')"))
    )


@cache
def modules():
    """All but those that only define what a hazard is, and programs that are shipped as text."""
    paths = (
        path
        for path in sorted(PACKAGE.rglob("*.py"))
        if not {"blueprint", "programs"} & set(path.relative_to(PACKAGE).parts)
    )
    return [Module(path, ast.parse(path.read_text())) for path in paths]


def component_modules():
    return [module for module in modules() if module.name.startswith("moorage.components.")]


def raises():
    """Each call that makes a hazard, with its module."""
    return [(one, node) for one in modules() for node in ast.walk(one.tree) if is_raise(node)]


@cache
def rules():
    """The components' generators that can yield a hazard, each with the names that it mentions."""
    bodies = {}
    for module in component_modules():
        for node in module.tree.body:
            if isinstance(node, ast.FunctionDef):
                function = module.value_of(ast.Name(node.name))
                if inspect.isgeneratorfunction(function):
                    bodies[function] = module, node

    @cache
    def reach(function):
        """Whether it raises, and which names."""
        module, node = bodies[function]
        used = (module.value_of(inner) for inner in ast.walk(node) if is_use(inner))
        callees = [one for one in used if inspect.isfunction(one) and one in bodies]
        below = [reach(one) for one in callees if one is not function]
        raises_one = any(map(is_raise, ast.walk(node))) or any(found for found, _ in below)
        return raises_one, module.hazard_names(node).union(*(names for _, names in below))

    return {function: reach(function)[1] for function in bodies if reach(function)[0]}


def rule_uses():
    """Each call of such a rule and each mention in a list of rules, with its module and rule."""
    return [
        (module, node, rule)
        for module in component_modules()
        for node in ast.walk(module.tree)
        if is_use(node) and inspect.isfunction(rule := module.value_of(node)) and rule in rules()
    ]
