import pytest
import torch

from tests.support.building import build_here, room


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Six training, one validation and three test rooms, of four tiny views each."""
    folder = tmp_path_factory.mktemp("models") / "copasg"
    build_here((), folder, source=room, scenes=10, views=4)
    return folder
