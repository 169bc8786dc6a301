import pytest

from tests.unitranser import tiny


@pytest.fixture(scope="session")
def corpus_folder(tmp_path_factory):
    return tiny.write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def trial(corpus_folder):
    return tiny.Trial(tiny.config(corpus_folder))
