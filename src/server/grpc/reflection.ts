import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema, FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import type { Server } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { DESCRIPTORS, DESCRIPTORS_WITHOUT_PREVIEW } from '../../bindings/grpc/descriptors.generated.ts';

/** Lets tools such as grpcurl learn the schema. It is the protocol's own, so it needs no credentials. */
export function addReflection(server: Server, services: string[], withPreview: boolean): void {
  const descriptors = Buffer.from(withPreview ? DESCRIPTORS : DESCRIPTORS_WITHOUT_PREVIEW, 'base64');
  const fileDescriptorProtos = fromBinary(FileDescriptorSetSchema, descriptors).file.map((proto) =>
    Buffer.from(toBinary(FileDescriptorProtoSchema, proto)),
  );
  const definition = {
    format: 'Protocol Buffer 3 EnumDescriptorProto',
    type: {},
    fileDescriptorProtos,
  } as const;
  new ReflectionService({ definition }, { services }).addToServer(server);
}
