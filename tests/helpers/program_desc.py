"""ProgramDesc in Google's library, which makes and reads programs independently of our codec."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from paddleio._program.protobuf.schema import MESSAGES


def message_class(messages, root):
    field_type = descriptor_pb2.FieldDescriptorProto
    labels = {"!": field_type.LABEL_REQUIRED, "*": field_type.LABEL_REPEATED}
    file = descriptor_pb2.FileDescriptorProto(name="paddleio.proto", package="paddleio")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for number, name, marked_type in map(str.split, fields.replace("@", "").replace(" text", " bytes").split(",")):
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


ProgramDesc = message_class(MESSAGES, "ProgramDesc")
