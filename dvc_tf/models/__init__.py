"""The papers' networks, over `dvc_tf.layers`."""
