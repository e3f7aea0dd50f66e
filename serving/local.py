"""Caption with an export in this process."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError
from dvc_tf.serving import captioning, layout, protocol
from dvc_tf.timeline import Clip, Event

if TYPE_CHECKING:
    from dvc_tf.serving.servable import Servable


class LoadedModel:
    """An export that is in memory. `source` names it in messages."""

    def __init__(self, servable: "Servable", source: str) -> None:
        self._servable = servable
        if protocol.DESCRIBE not in servable.signatures:
            raise DvcError(f"{source}: this model was not written by `dvc-tf export`")
        reply = self.predict(protocol.DESCRIBE, {protocol.REQUEST: np.zeros(1, np.int32)})
        self.description: dict[str, Any] = protocol.to_description(reply, source)

    def predict(self, signature: str, inputs: protocol.Tensors) -> protocol.Tensors:
        """Run any signature on arrays of its types."""
        return self._servable.run(signature, inputs)

    def caption(self, clips: Sequence[Clip]) -> list[list[Event]]:
        """The events of each clip."""
        return captioning.caption(self.predict, self.description, clips)


class ExportedModel(LoadedModel):
    """The newest version in a MODEL_BASE, or the version whose own folder is given."""

    def __init__(self, folder: storage.PathLike) -> None:
        if not layout.is_version_folder(folder):
            folder = next(iter(layout.require_versions(folder).values()))
        from dvc_tf.serving.servable import Servable  # After the checks: TensorFlow takes seconds.

        self.folder = os.fspath(folder)
        super().__init__(Servable(self.folder, warm_up=False), self.folder)
