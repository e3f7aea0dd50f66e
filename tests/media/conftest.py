import logging

import pytest


@pytest.fixture
def messages():
    """What dvc-tf logs. The command line turns propagation off, so caplog would miss it."""
    found = []
    logger, handler = logging.getLogger("dvc_tf"), logging.Handler()
    handler.emit = lambda record: found.append(record.getMessage())
    before = logger.handlers, logger.level
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    yield found
    logger.handlers = before[0]
    logger.setLevel(before[1])
