import json
import random
import shutil

import pytest
from PIL import Image

from jaxdlg import config as configs
from jaxdlg import training
from tests.tiny_encoders import save_dual

COLOURS = ("red", "green", "blue", "black")


@pytest.fixture(scope="package", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXDLG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="package")
def encoder(tmp_path_factory):
    """A random CLIP, which knows nothing of colours until it is trained."""
    folder = tmp_path_factory.mktemp("clip")
    save_dual(folder, "clip")
    return str(folder)


@pytest.fixture(scope="package")
def screens_folder(tmp_path_factory):
    """Plain coloured pictures, asked for by colour. Dev has shades of its own."""
    folder, rng = tmp_path_factory.mktemp("screens"), random.Random(0)
    for split, shades, count in (("train", range(10), 120), ("dev", range(10, 13), 24)):
        lines = []
        for _ in range(count):
            names = [f"{colour}{rng.choice(shades)}" for colour in rng.sample(COLOURS, 3)]
            for name in names:
                picture = Image.new("RGB", (32, 32), name.rstrip("0123456789"))
                picture.putpixel((int(name[-1]), len(name)), (255, 255, 255))
                picture.save(folder / f"{name}.png")
            items = [{"id": name, "title": None, "image": f"{name}.png"} for name in names]
            target = rng.choice(names)
            utterance = f"the {target.rstrip('0123456789')} one"
            lines.append(json.dumps({"utterance": utterance, "items": items, "target": target}))
        (folder / f"{split}.jsonl").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="package")
def small(encoder):
    def make(name, **settings):
        config = configs.load(name)
        config.model.update(encoder=encoder, width=24, embedding=16, dialog_length=12)
        config.train.update(steps=120, batch_size=16, checkpoint_every=60, warmup_steps=5)
        config.train.dtype = "float32"
        config.update_from_flattened_dict({k.replace("__", "."): v for k, v in settings.items()})
        return config

    return make


@pytest.fixture(scope="package")
def shop_run(small, tmp_path_factory):
    """The default model, trained on the built-in shop."""
    workdir = tmp_path_factory.mktemp("shop") / "run"
    training.run(small("carryover", data__dialogs=200, train__learning_rate=1e-2), workdir)
    return workdir


@pytest.fixture(scope="package")
def paper_run(small, screens_folder, tmp_path_factory):
    """The paper's model with unfrozen layers. Its data lies beside it, in `data`."""
    tmp_path = tmp_path_factory.mktemp("paper")
    folder = shutil.copytree(screens_folder, tmp_path / "data")
    for split in ("train", "dev"):
        lines = (folder / f"{split}.jsonl").read_text().splitlines()
        rude = json.loads(lines[0]) | {"utterance": "<script>the old man"}
        (folder / f"{split}.jsonl").write_text("\n".join([*lines, json.dumps(rude)]))
    config = small("carryover:screens,paper", data__dir=str(folder), model__unfrozen=1)
    config.model.contrastive, config.train.unfrozen_rate = 0.5, 2e-3
    training.run(config, tmp_path / "run")
    return tmp_path / "run"
