"""Reads and writes `tf.train.Example` without importing TensorFlow."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

# Wire-compatible with TensorFlow's. Its map is a list here, which keeps our order and so the same bytes.
_DESCRIPTOR = """
name: "example.proto" syntax: "proto3"
message_type { name: "Bytes" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Ints" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type { name: "Feature" oneof_decl { name: "kind" }
  field { name: "bytes" number: 1 type_name: "Bytes" oneof_index: 0 }
  field { name: "float" number: 2 type_name: "Floats" oneof_index: 0 }
  field { name: "int64" number: 3 type_name: "Ints" oneof_index: 0 } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type_name: "Feature" } }
message_type { name: "Features" field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""
_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(text_format.Parse(_DESCRIPTOR, descriptor_pb2.FileDescriptorProto()))
_Example: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Example"))


def serialize(kinds: Mapping[str, str], values: Mapping[str, list[Any]]) -> bytes:
    """An Example of `values`. `kinds` gives each name's type: "bytes", "float" or "int64".

    Two serialized Examples, joined, are one Example with the features of both.
    """
    example = _Example()
    for name, items in values.items():
        holder = getattr(example.features.feature.add(key=name).value, kinds[name])
        holder.SetInParent()
        holder.value.extend(items)
    return example.SerializeToString()


def parse(kinds: Mapping[str, str], data: bytes) -> dict[str, list[Any]]:
    entries = _Example.FromString(data).features.feature
    return {e.key: getattr(e.value, kinds[e.key]).value[:] for e in entries if e.key in kinds}
