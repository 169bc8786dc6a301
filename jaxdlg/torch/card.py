"""The model card of an exported folder."""

import inspect
from collections.abc import Mapping
from typing import Any

from jaxdlg.torch.exported import Exported
from jaxdlg.torch.source import PACKAGE

_CARD = """\
---
tags: [dialog, pytorch, jaxdlg]
---

# {title}

{summary}

It has {size:,} trained weights and was exported by jaxdlg.

## Use

It needs Python 3.11 or later, and neither JAX nor jaxdlg. In this folder, run
`pip install -r requirements.txt` and then:

```python
import sys

folder = "."  # Where this file is.
sys.path.insert(0, folder)
from {package} import load

model = load(folder)
{usage}
```

`model` is a `torch.nn.Module`. After fine-tuning, `model.save(NEW)` writes a folder like this one,
and `jaxdlg import NEW DIR` makes a JAX workdir of it. The lines above run the source in
`{package}/`; `jaxdlg.torch.load(folder)` gives the same model and runs nothing from this folder.

## Training data

{data}

The model may repeat that data, whose terms may bind these weights too.

## Pretrained parts

{pretrained}

## Files

| File | Holds |
|---|---|
| `model.safetensors` | the weights, as in `model.state_dict()` |
| `config.json` | the format's version and the settings of training |
| `assets/` | {assets} |
| `{package}/`, `requirements.txt` | the model's source, under the Apache License 2.0 |
"""


def _credit(name: str, use: str) -> str:
    if name.startswith("./"):
        return f"- `{name}`, in this folder: {use}."
    return f"- [{name}](https://huggingface.co/{name}): {use}."


def render(model: Exported, record: Mapping[str, Any], renamed: Mapping[str, str]) -> str:
    """README.md. `renamed` gives what stands in the folder for each path of this machine."""
    reader = record["config"]["data"].get("reader")
    source = f"Read by jaxdlg's `{reader}` reader." if reader else ""
    credits = [_credit(renamed.get(name, name), use) for name, use in model.pretrained.items()]
    terms = ["", "Each is its authors' work and keeps its own licence."]
    return _CARD.format(
        title=model.title,
        summary=inspect.cleandoc(model.summary),
        size=sum(weights.numel() for weights in model.network.parameters()),
        package=PACKAGE,
        usage=inspect.cleandoc(model.usage),
        data=f"{source} {record['notice']}".strip() or "The workdir did not describe it.",
        pretrained="\n".join(credits + terms) if credits else "None.",
        assets=", ".join(f"`{name}`" for name in sorted(model.assets)),
    )
