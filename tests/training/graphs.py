"""For tests of tiny models, whose graphs take far longer to prepare than to run."""

import gc

import pytest
import tensorflow as tf


def skip_grappler(skip=True):
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": skip})


@pytest.fixture(scope="module")
def quick_graphs():
    """Grappler's rewrites are left out, and the collector does not search what the imports made."""
    skip_grappler()
    gc.freeze()
    yield
    gc.unfreeze()
    skip_grappler(False)
