import numpy as np
import pytest
from PIL import Image

from jaxdlg.data import shop_writer
from tests.serving import fakes


class MeanColour:
    """Stands in for SigLIP: a picture's feature is its first pixel, at length one."""

    def __init__(self, name):
        self.name = name

    def texts(self, texts):
        return np.ones((len(texts), 3))

    def pictures(self, paths):
        for path in paths:
            with Image.open(path) as picture:
                pixel = np.float32(picture.getpixel((0, 0))[:3])
            yield np.stack([pixel / np.linalg.norm(pixel), -pixel])


@pytest.fixture
def quick_encoder(monkeypatch):
    monkeypatch.setattr(shop_writer, "DualEncoder", MeanColour)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return fakes.make_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def assistant(shop):
    return fakes.Assistant(shop)
