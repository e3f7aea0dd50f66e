"""`python -m dvc_tf` is the `dvc-tf` command."""

import sys

from dvc_tf.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
