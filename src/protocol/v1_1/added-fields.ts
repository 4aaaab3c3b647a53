import * as z from 'zod';
import { type AddedFields, id, role } from '../object-schemas.ts';
import { enumName, protoMessage, stringList, struct, uint63 } from '../proto-json.ts';

const STATES = ['UNSPECIFIED', 'WAITING', 'BLOCKED', 'RESOLVED'].map((name) => `ELICITATION_STATE_${name}`);

/** What A2A 1.1 adds to the objects that a peer sends. */
export function addedFields(): AddedFields {
  // A server that keeps no generations sends zero.
  const generation = uint63.transform((text) => (text === '0' ? undefined : text)).optional();
  const state = z.preprocess((value) => enumName(STATES, value), z.union([z.string(), z.int()]));
  const elicitations = z
    .array(
      protoMessage({
        elicitationId: id,
        state: state.default('ELICITATION_STATE_UNSPECIFIED'),
        metadata: struct.optional(),
      }),
    )
    .optional();
  return {
    message: { elicitationIds: stringList.optional() },
    artifact: {
      startGeneration: generation,
      endGeneration: generation,
      role: role(['ROLE_USER', 'ROLE_AGENT']).optional().catch(undefined),
    },
    status: { elicitations },
    update: { generation },
    task: ({ message, status }) => ({
      generation,
      elicitations,
      timeline: z
        .array(
          protoMessage({
            message: message.optional(),
            status: status.optional(),
            generation: uint63.default('0'),
          }),
        )
        .optional(),
    }),
    event: ({ message, update }) => ({ messageUpdate: protoMessage({ ...update, message }).optional() }),
  };
}
