"""The stored form of a data set: TFRecord shards, their indexes and a manifest. Needs no TensorFlow."""
