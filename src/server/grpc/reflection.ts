import { toBinary } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import type { Server } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { registry } from '../../bindings/grpc/schema.ts';

/** Lets tools such as grpcurl learn the schema. It is the protocol's own, so it needs no credentials. */
export function addReflection(server: Server, services: string[]): void {
  const fileDescriptorProtos = [...registry.files].map(({ proto }) =>
    Buffer.from(toBinary(FileDescriptorProtoSchema, proto)),
  );
  const definition = {
    format: 'Protocol Buffer 3 EnumDescriptorProto',
    type: {},
    fileDescriptorProtos,
  } as const;
  new ReflectionService({ definition }, { services }).addToServer(server);
}
