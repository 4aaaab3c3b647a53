/** The names that short samples in the docs use without declaring them. */

declare const task: import('tasuki').TaskHandle;
declare const taskId: string;
declare const agent: import('tasuki').AgentDefinition;
declare const server: import('tasuki').AgentServer;
declare const client: import('tasuki/client').AgentClient;
declare const hotels: import('tasuki/client').AgentClient;

declare const model: import('ai').LanguageModel;
declare const tools: import('ai').ToolSet;
declare const executor: import('@a2a-js/sdk/server').AgentExecutor;
declare const card: import('@a2a-js/sdk').AgentCard;

// These stand for the reader's own code.
declare const order: { id: string };
declare const orders: (typeof order)[];
declare const sessions: Map<string | undefined, { id: string; scopes: string[] }>;
declare function callModel(
  prompt: string,
): Promise<{ text: string; inputTokens: number; outputTokens: number }>;
declare function charge(order: { id: string }, options: { idempotencyKey: string }): Promise<string>;
declare function generate(prompt: string): Promise<AsyncIterable<string>>;
declare function payBack(order: string, options: { idempotencyKey: string }): Promise<string>;
declare function reserve(item: string, key: string): Promise<string>;
declare function sendReminder(): Promise<void>;
declare function startCheckout(options: { notifyUrl: string; idempotencyKey: string }): Promise<void>;
