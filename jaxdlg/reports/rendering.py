"""The templates' environment. Everything that is filled in is escaped."""

import base64
import io

import jinja2
from etils import epath

from jaxdlg.backbones import pictures
from jaxdlg.errors import InputError

_SIDE = 160


def thumbnail(path: epath.PathLike | None) -> str:
    """A small copy of a picture as a data URL, or nothing if it cannot be read."""
    if path is None:
        return ""
    try:
        picture = pictures.load(path)
    except InputError:
        return ""
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(encoded := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


templates = jinja2.Environment(loader=jinja2.PackageLoader("jaxdlg", "reports"), autoescape=True)
templates.filters["thumbnail"] = thumbnail
