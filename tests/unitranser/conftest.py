import pytest

from jaxdlg import training
from jaxdlg.commands.export import export
from tests.unitranser import tiny


@pytest.fixture(scope="session")
def corpus_folder(tmp_path_factory):
    return tiny.write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def trial(corpus_folder):
    return tiny.Trial(tiny.config(corpus_folder))


@pytest.fixture(scope="session")
def workdir(corpus_folder, tmp_path_factory):
    config, folder = tiny.config(corpus_folder), tmp_path_factory.mktemp("trained")
    config.train.update(steps=60, log_every=10, learning_rate=1e-2)
    training.run(config, folder, "train")
    return folder


@pytest.fixture(scope="session")
def out(workdir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    export(workdir, folder)
    return folder
