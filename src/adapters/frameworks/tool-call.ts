import { SpanKind } from '@opentelemetry/api';
import type { TaskHandle } from '../../index.ts';
import { ambient } from './context.ts';
import type { RunOptions, ToolCall } from './options.ts';
import { inSpan } from './spans.ts';

/** Runs a tool's own code, inside the group that records it. */
export async function callTool<Result>(
  task: TaskHandle,
  { show }: RunOptions,
  { name, input, id, key }: ToolCall & { id: string | undefined; key: string },
  execute: () => Promise<Result>,
): Promise<Result> {
  await task.progress(show?.toolInput ? `Using ${name} with ${JSON.stringify(input)}` : `Using ${name}`);
  task.signal.throwIfAborted();
  const attributes = { 'gen_ai.tool.name': name, 'gen_ai.tool.call.id': id, 'gen_ai.tool.type': 'function' };
  return inSpan(['execute_tool', name], SpanKind.INTERNAL, attributes, () =>
    ambient.run({ task, key }, execute),
  );
}
