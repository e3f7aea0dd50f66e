"""Caption with an export in this process."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.serving import captioning, layout, protocol
from dvc_tf.timeline import Clip, Event


class ExportedModel:
    """The newest version in a MODEL_BASE, or the version whose own folder is given."""

    def __init__(self, folder: storage.PathLike) -> None:
        if not layout.is_version_folder(folder):
            folder = next(iter(layout.require_versions(folder).values()))
        from dvc_tf.serving.servable import Servable  # After the checks: TensorFlow takes seconds.

        self.folder = os.fspath(folder)
        self._servable = Servable(self.folder, warm_up=False)
        if protocol.DESCRIBE not in self._servable.signatures:
            raise DvcError(f"{folder}: this model was not written by `dvc-tf export`")
        reply = self.predict(protocol.DESCRIBE, {protocol.REQUEST: np.zeros(1, np.int32)})
        self.description: dict[str, Any] = protocol.to_description(reply, self.folder)

    def predict(self, signature: str, inputs: protocol.Tensors) -> protocol.Tensors:
        """Run any signature on arrays of its types."""
        return self._servable.run(signature, inputs)

    def caption(self, clips: Sequence[Clip]) -> list[list[Event]]:
        """The events of each clip."""
        return captioning.caption(self.predict, self.description, clips)
