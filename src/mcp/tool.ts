import type { Tool as ToolDefinition } from '@modelcontextprotocol/server';
import type { OutputShape } from './results.ts';
import type { ToolCall, ToolResult } from './tool-call.ts';

export interface Tool {
  name: string;
  /** It still works, since a host may not have read the list again. */
  formerName?: string;
  /** Set if the tool has an output schema. */
  shape?: OutputShape;
  /** Gives nothing for a tool that is not offered to this caller. */
  define(): Promise<ToolDefinition | undefined>;
  run(given: Record<string, unknown>, call: ToolCall): Promise<ToolResult>;
}
