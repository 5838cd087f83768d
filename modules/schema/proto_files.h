/* Reads one file of a Protobuf schema. A registry has it as .proto text, or as a serialized
 * FileDescriptorProto if that is what a serializer gave it. Both readers take what decides the
 * encoding and pass over the rest, which the registry has checked. */
#ifndef SCHEMA_PROTO_FILES_H
#define SCHEMA_PROTO_FILES_H

#include "schema/proto_types.h"

MUST_CHECK int proto_read_text(struct proto_types *types, struct slice text, struct walk *walk);
MUST_CHECK int proto_read_descriptor(struct proto_types *types, struct slice bytes,
                                     struct walk *walk);

#endif
