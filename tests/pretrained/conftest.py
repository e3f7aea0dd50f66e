import pytest

from tests.media import tiny_xclip
from tests.pretrained import tiny, tiny_detr


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("smolvlm"))


@pytest.fixture
def tiny_encoder(tmp_path_factory, monkeypatch):
    """In place of the real X-CLIP and DETR."""
    shelf = tmp_path_factory.mktemp("models")
    tiny_xclip.write(shelf / "xclip-base-patch32")
    tiny_detr.write(shelf / "detr-resnet-50")
    monkeypatch.setenv("DVC_TF_MODELS", str(shelf))
