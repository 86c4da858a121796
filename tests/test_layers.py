import ast
from pathlib import Path

import sar_yolo

# Each may import only from those before it.
ORDER = [
    "version", "errors", "host", "files", "documents", "card", "catalog", "raster", "nn", "losses", "inference",
    "output", "datasets", "detector", "batch", "api", "engine", "__init__", "cli", "__main__",
]  # fmt: skip


def imports(file):
    """The package's modules that `file` imports, also inside functions."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (f"{getattr(node, 'module', '')}.{alias.name}".strip(".") for alias in node.names)
            yield from ([*name.split("."), "__init__"][1] for name in names if name.startswith("sar_yolo"))


def test_imports_never_point_back_up():
    root = Path(sar_yolo.__file__).parent
    for file in root.rglob("*.py"):
        place = ORDER.index(file.relative_to(root).parts[0].removesuffix(".py"))
        assert not set(imports(file)) - set(ORDER[: place + 1]), file
