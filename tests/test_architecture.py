import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import skcompose

ROOT = Path(skcompose.__file__).parent
# A layer imports only those before it.
LAYERS = [
    "audio",
    "datasets",
    "annotations",
    "metrics",
    "features",
    "solvers",
    "coding",
    "neural",
    "speech",
    "augmentation",
    "speaker",
    "estimators",
    "analysis",
    "hierarchy",
    "recipes",
    "tuning",
    "transcripts",
    "exports",
    "plot",
    "cli",
]
MODULES = sorted(path.relative_to(ROOT) for path in ROOT.rglob("*.py") if path.stem != "__main__")


def iter_imports(module):
    package = ".".join(["skcompose", *module.parent.parts])
    for node in ast.walk(ast.parse((ROOT / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*base.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_imports_follow_the_layers(module):
    layer = module.parts[0].removesuffix(".py")
    allowed = [] if layer.startswith("_") else LAYERS[: LAYERS.index(layer) + 1]  # private helpers stand below all
    for name in iter_imports(module):
        if name[0] == "skcompose":
            assert name[1].startswith("_") or name[1] in allowed, name
        if layer == "solvers":
            assert name[0] != "sklearn" and name[:2] not in (
                ["skcompose", x] for x in ("audio", "features", "_base")
            ), name
        if name[0] == "onnxruntime":
            assert module == Path("neural/runtime.py"), name
        if layer in ("solvers", "coding"):
            assert name[:2] != ["skcompose", "neural"], name
        if name[0] == "sklearn":
            assert not any(part.startswith("_") for part in name), name


def test_commands_that_need_no_model_import_nothing_slow():
    modules = ", ".join(f"skcompose.cli.{name}" for name in ("recordings", "cutting", "separation", "verification"))
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "skcompose.analysis.pipeline" in loaded and not {"sklearn", "scipy.stats", "pandas"} & set(loaded)
