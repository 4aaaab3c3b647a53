import * as z from 'zod';
import type { Answer, Content } from '../../index.ts';

/** A call that the model wants to make. */
export interface ToolCall {
  readonly name: string;
  readonly input: unknown;
}

/** The options that `runModel`, `runGraph` and `runAgent` share. */
export interface RunOptions {
  /** The name of the answer's artifact, `answer` by default. Give each run of a task its own. */
  name?: string;
  /** How many of the conversation's earlier turns the model sees. 20 by default. */
  history?: number;
  /** Whether an answer that reaches the model's token limit is kept. By default it fails the task. */
  allowTruncated?: boolean;
  /** What else the caller sees as progress. */
  show?: { reasoning?: boolean; toolInput?: boolean };
  /** How the caller is asked about a tool call that needs approval. */
  approval?: {
    /** The question for the caller. By default it has the tool's name and its whole input. */
    question?(call: ToolCall): Content;
    /** Whether an answer approves. By default only a clear yes does. */
    test?(answer: Answer): boolean | Promise<boolean>;
    /** After this long with no answer, the call is refused. */
    timeout?: number | string;
  };
}

export const optionalFunction = z
  .custom((value) => typeof value === 'function', { error: 'expected a function' })
  .optional();

const schema = z.strictObject({
  name: z.string().min(1).max(200).optional(),
  history: z.int().min(0).optional(),
  allowTruncated: z.boolean().optional(),
  show: z.strictObject({ reasoning: z.boolean(), toolInput: z.boolean() }).partial().optional(),
  approval: z
    .strictObject({
      question: optionalFunction,
      test: optionalFunction,
      timeout: z.union([z.number(), z.string()]).optional(),
    })
    .optional(),
});

export type Settings = RunOptions & { name: string; history: number };

export function checkOptions(shape: z.ZodType, options: unknown, what: string): void {
  const { error } = shape.safeParse(options);
  if (error) throw new TypeError(`Invalid options for ${what}:\n${z.prettifyError(error)}`);
}

export function readOptions(options: RunOptions): Settings {
  checkOptions(schema, options, 'the run');
  return { ...options, name: options.name ?? 'answer', history: options.history ?? 20 };
}

/** Tasuki would record the calls of its own copy of the framework, and miss the user's. */
export const otherCopyOf = (framework: string) =>
  `Your code and Tasuki have loaded different copies of ${framework}. Import it as an ES module, and if Tasuki is linked from a folder, run npm install --install-links`;
