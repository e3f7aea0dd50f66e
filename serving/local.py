"""Caption with an export in this process."""

import os
from typing import TYPE_CHECKING

from dvc_tf import runtime, storage
from dvc_tf.errors import DvcError
from dvc_tf.serving import captioning, layout, protocol

if TYPE_CHECKING:
    from dvc_tf.serving.servable import Servable


class LoadedModel(captioning.Model):
    """An export that is in memory. `source` names it in messages."""

    def __init__(self, servable: "Servable", source: str) -> None:
        if protocol.DESCRIBE not in servable.signatures:
            raise DvcError(f"{source}: this model was not written by `dvc-tf export`")
        super().__init__(servable.run, source)


class ExportedModel(LoadedModel):
    """The newest version in a MODEL_BASE, or the version whose own folder is given."""

    def __init__(self, folder: storage.PathLike) -> None:
        if not layout.is_version_folder(folder):
            folder = next(iter(layout.require_versions(folder).values()))
        runtime.load_tensorflow()  # After the checks, as it takes seconds.
        from dvc_tf.serving.servable import Servable

        self.folder = os.fspath(folder)
        super().__init__(Servable(self.folder, warm_up=False), self.folder)
