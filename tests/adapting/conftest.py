from tests.pretrained.conftest import tiny_encoder, tiny_folder  # noqa: F401
from tests.training.graphs import quick_graphs  # noqa: F401
