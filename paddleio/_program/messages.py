"""Classes of protobuf messages, each in a descriptor pool of our own."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def message_class(messages: dict[str, str], root: str) -> Any:
    """The class of `root`, from the fields of each: "number name type", with ! if required, * if repeated."""
    field_type = descriptor_pb2.FieldDescriptorProto
    labels = {"!": field_type.LABEL_REQUIRED, "*": field_type.LABEL_REPEATED}
    file = descriptor_pb2.FileDescriptorProto(name="paddleio.proto", package="paddleio")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for number, name, marked_type in map(str.split, fields.split(",")):
            label = labels.get(marked_type[-1], field_type.LABEL_OPTIONAL)
            field = message.field.add(name=name, number=int(number), label=label)
            type_name = marked_type.rstrip("!*")
            if type_name in messages:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".paddleio.{type_name}"
            else:
                field.type = field_type.Type.Value(f"TYPE_{type_name.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"paddleio.{root}"))
