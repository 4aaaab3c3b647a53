/** The types by which a skill's `run` gets its input and result from its schemas. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { AgentDefinition, SkillDefinition, TaskHandle } from '../types.ts';

type Schema = StandardSchemaV1;
type InputOf<Input> = Input extends StandardSchemaV1<unknown, infer Value> ? Value : unknown;

/** The condition is around the whole function, so that a literal in the result keeps its narrow type. */
type TypedRun<Input, Output> = [Output] extends [StandardSchemaV1<infer Result, unknown>]
  ? (task: TaskHandle<InputOf<Input>>) => Result | Promise<Result>
  : (task: TaskHandle<InputOf<Input>>) => unknown;

export interface TypedSkill<Input, Output> extends Omit<SkillDefinition, 'input' | 'output' | 'run'> {
  input?: Input & Schema;
  output?: Output & Schema;
  run?: TypedRun<Input, Output>;
}

/**
 * TypeScript cannot infer two types for each item of a list, so the first eight skills have type parameters of their own.
 * The list is also a plain `SkillDefinition[]`, so that the parameter's type is still an `AgentDefinition`.
 */
// biome-ignore format: one parameter a line would hide the pattern
export type DefineAgent = <
  I1 = unknown, O1 = unknown, I2 = unknown, O2 = unknown, I3 = unknown, O3 = unknown, I4 = unknown, O4 = unknown,
  I5 = unknown, O5 = unknown, I6 = unknown, O6 = unknown, I7 = unknown, O7 = unknown, I8 = unknown, O8 = unknown,
>(
  definition: Omit<AgentDefinition, 'skills'> & {
    skills?: [
      TypedSkill<I1, O1>?, TypedSkill<I2, O2>?, TypedSkill<I3, O3>?, TypedSkill<I4, O4>?,
      TypedSkill<I5, O5>?, TypedSkill<I6, O6>?, TypedSkill<I7, O7>?, TypedSkill<I8, O8>?,
      ...SkillDefinition[],
    ] & SkillDefinition[];
  },
) => AgentDefinition;
