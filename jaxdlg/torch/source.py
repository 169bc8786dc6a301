"""Copies the source that a model needs into a package that stands alone."""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PACKAGE = "dialog_model"
REQUIREMENTS = {
    "av": "av>=14",
    "filelock": "filelock>=3.16",
    "httpx": "httpx>=0.28",
    "huggingface_hub": "huggingface-hub>=1.0",
    "jaxtyping": "jaxtyping>=0.3",  # Names of shapes. Despite its own name it needs no JAX.
    "numpy": "numpy>=2.0",
    "PIL": "pillow>=11",
    "pydantic": "pydantic>=2.12",
    "safetensors": "safetensors>=0.5",
    "tokenizers": "tokenizers>=0.22,<1",
    "torch": "torch>=2.6",
    "tqdm": "tqdm>=4.66",
    "transformers": "transformers>=5",
}
"""All that copied source may import, by the name that it is imported under."""

_ROOT = __name__.partition(".")[0]  # `PACKAGE`, when a copy copies itself.
_HOME = Path(__file__).parents[2]
_INIT = f'''"""An exported dialog model. See README.md beside this package."""

from {PACKAGE}.torch import load

__all__ = ["load"]
'''


def _file(module: str) -> Path | None:
    stem = _HOME.joinpath(*module.split("."))
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)


def _imports(node: ast.AST) -> Iterator[str]:
    """The modules that running the code may import."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            inner = f"{node.module}.{alias.name}"
            yield inner if inner.startswith(f"{_ROOT}.") and _file(inner) else str(node.module)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child)


def standalone(module: str) -> dict[str, bytes]:
    """By path: `module` and all that it imports, their data files, and `requirements.txt`."""
    files: dict[Path, bytes] = {}
    needed, waiting = set(), [module, f"{_ROOT}.torch"]
    while waiting:
        path = _file(importer := waiting.pop())
        assert path is not None, f"{importer} has no source file"
        if path in files:
            continue
        text = path.read_text(encoding="utf-8")
        files[path] = re.sub(rf"(?m)^( *from ){_ROOT}\b", rf"\1{PACKAGE}", text).encode()
        if "__file__" in text:
            files |= {data: data.read_bytes() for data in path.parent.glob("*.txt")}
        for name in _imports(ast.parse(text)):
            top = name.partition(".")[0]
            if top == _ROOT:
                waiting.append(name)
            elif top in REQUIREMENTS:
                needed.add(REQUIREMENTS[top])
            elif top not in sys.stdlib_module_names:
                raise ImportError(f"{importer} imports {name}, which an exported model may not")
    copied = {Path(PACKAGE, path.relative_to(_HOME / _ROOT)): data for path, data in files.items()}
    inits = {folder / "__init__.py": b"" for path in copied for folder in path.parents[:-1]}
    copied = inits | copied | {Path(PACKAGE, "__init__.py"): _INIT.encode()}
    copied[Path("requirements.txt")] = "".join(f"{line}\n" for line in sorted(needed)).encode()
    return {path.as_posix(): data for path, data in copied.items()}
