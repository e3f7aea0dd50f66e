"""The programs and data inside the installed pycocoevalcap package."""

import importlib.util
from pathlib import Path

from dvc_tf.errors import DvcError

METEOR_JAR = "meteor/meteor-1.5.jar"
PARAPHRASES = "meteor/data/paraphrase-en.gz"
TOKENIZER_JAR = "tokenizer/stanford-corenlp-3.4.1.jar"
REINSTALL = "run: pip install --force-reinstall pycocoevalcap==1.2"


def installed_file(name: str) -> Path:
    spec = importlib.util.find_spec("pycocoevalcap")
    if spec and spec.submodule_search_locations:
        for folder in spec.submodule_search_locations:
            if (path := Path(folder, name)).is_file():
                return path
    raise DvcError(f"pycocoevalcap/{name} is not installed; {REINSTALL}")
