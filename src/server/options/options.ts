import * as z from 'zod';
import type { RuleSource } from '../../auth/rules/rules.ts';
import { describeViolations } from '../../protocol/errors.ts';
import { STABLE_VERSIONS, VERSIONS, type Version } from '../../protocol/version-names.ts';
import { violationsOf } from '../../protocol/violations.ts';
import { isPostgresUrl } from '../../store/open-store.ts';
import { isRecord } from '../../support/json.ts';
import type { Log } from '../../support/log.ts';
import { wholeNumber } from '../../support/whole-number.ts';
import { type AgentEntry, agentsInCode, agentsInFile, type TenantOptions, tenantsSchema } from './agents.ts';
import { type AuthOptions, authInCode, authInFile } from './auth.ts';
import { type BudgetOptions, budgetSchema } from './budget.ts';
import { type FileOptions, filesSchema } from './file-storage.ts';
import { type McpOptions, mcpSchema } from './mcp.ts';
import { type PushOptions, pushSchema } from './push.ts';
import { rulesSchema } from './rules.ts';
import { flag, httpUrl, oneOrMany, orOff, text } from './values.ts';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

export const DEFAULT_STORE = '.tasuki/tasuki.db';

/** Limits on sizes and on the load. */
interface Limits {
  /** The size of one request. It is 16 MiB by default. */
  requestBytes?: number;
  /** How many bytes of large requests a replica handles at once. It is 32 MiB by default. */
  requestBytesInFlight?: number;
  /** The size of one task. It is 1 GiB by default. */
  taskBytes?: number;
  /** The size of a task that is sent over gRPC. It is 64 MiB by default. */
  grpcTaskBytes?: number;
  /** How deeply the JSON of a request may nest. It is 64 by default. */
  jsonDepth?: number;
  /** How many parts a message may have. It is 1,000 by default. */
  parts?: number;
  /** How many tasks a replica runs at once, not counting those that wait. It is 2,000 by default. */
  runningTurns?: number;
  /** How many tasks of one agent may be queued. It is 10,000 by default. */
  queuedTurns?: number;
  /** How many queued, running and sleeping tasks one caller may have. There is no limit by default. */
  callerActiveTasks?: number;
  /** How many requests one caller may send to a replica in a minute. There is no limit by default. */
  callerRequestsPerMinute?: number;
  /** How often one address may send wrong credentials in a minute. It is 60 by default. */
  authFailuresPerMinute?: number;
  /** How many streams may be open at once. It is 20,000 by default. */
  openStreams?: number;
  /** A reader that takes nothing for this long is disconnected. It is 30 s by default. */
  stalledReaderMs?: number;
}

/** The options that `serve` and `createHandler` share. */
export interface SharedOptions {
  /** The address that the card gives, if callers come through a proxy. */
  publicUrl?: string;
  /** A `postgres://` URL, the path of a SQLite file, or `:memory:`. */
  store?: string;
  /** With `synchronous: "normal"`, commits are quicker, and a power cut can undo the latest ones. */
  sqlite?: { synchronous?: 'full' | 'normal' };
  /** Where uploads and agents' files are kept, and their limits. */
  files?: FileOptions;
  /** The protocol versions to serve. They are 1.0 and 0.3 by default, since 1.1 is a preview. */
  versions?: Version[];
  /** More agents, local or remote. Each is served under `/agents/<key>`. */
  agents?: Record<string, AgentEntry>;
  /** The tenants that requests may name. Each has tasks of its own. */
  tenants?: TenantOptions;
  /** How events are posted to webhooks. `false` turns push notifications off. */
  push?: PushOptions | boolean;
  /** The agents as MCP tools, at `/mcp`. */
  mcp?: McpOptions | boolean;
  /** Files of private JWKs. Each signs the cards. */
  signing?: { keyFiles: string | string[] };
  /** The ids of callers whose 0.3 protobuf messages hold a file as base64 text. */
  base64TwiceCallers?: string[];
  /** How callers are authenticated. If it is left out, a bearer token is generated. */
  auth?: AuthOptions | 'none';
  /** CEL expressions. If there are any, a call is denied unless one allows it and none denies it. */
  rules?: RuleSource[];
  /** Origins whose web pages may call the agent. */
  allowedOrigins?: string[];
  /** Whether the web console is served, at `/console`. */
  console?: boolean;
  /** Limits on the size of requests and tasks, and on the load. */
  limits?: Limits;
  /** How many model tokens a caller may use. */
  budget?: BudgetOptions;
  /** Whether a retried send joins the first. */
  deduplicate?: boolean;
  /** For how long callers may cache the card. It is 300 by default. */
  cardMaxAgeSeconds?: number;
  /** How long after a crash a running task is resumed or failed. */
  leaseMs?: number;
  /** How long `close` waits for running turns. */
  drainMs?: number;
  /** A turn that runs for longer fails its task. */
  turnTimeoutMs?: number;
  /** A task whose question has no answer for this long fails. */
  answerTimeoutMs?: number;
  /** Finished tasks are deleted after this long. */
  retentionMs?: number;
  /** The least severe level that is logged. It is `info` by default. */
  logLevel?: (typeof LOG_LEVELS)[number];
  /** A pino logger, or one with the same four methods, to use in place of standard error. */
  logger?: Log;
}

/** The options of `serve`. */
export interface ServeOptions extends SharedOptions {
  /** The address to listen on. It is `127.0.0.1` by default. */
  host?: string;
  /** The port to listen on. It is 4100 by default, and 0 picks a free one. */
  port?: number;
  /** How long an idle connection is kept. It must be longer than a load balancer keeps it. */
  keepAliveMs?: number;
  /** The PEM files for HTTPS. They apply to gRPC too. */
  tls?: { certFile: string; keyFile: string };
  /** Serves gRPC, on `port` unless it has its own. `publicAddress` is the `host:port` that the card gives. */
  grpc?: boolean | { port?: number; publicAddress?: string };
}

/** The options of `createHandler`. */
export interface HandlerOptions extends SharedOptions {
  /** The path that the handler is mounted under, such as `/agent`. */
  basePath?: string;
}

const limits = z.strictObject({
  requestBytes: wholeNumber(1, 256 * 1024 * 1024).default(16 * 1024 * 1024),
  requestBytesInFlight: wholeNumber(1).default(32 * 1024 * 1024),
  taskBytes: wholeNumber(1024, Number.MAX_SAFE_INTEGER).default(1024 * 1024 * 1024),
  grpcTaskBytes: wholeNumber(4 * 1024 * 1024, 480 * 1024 * 1024).default(64 * 1024 * 1024),
  jsonDepth: wholeNumber(8, 1000).default(64),
  parts: wholeNumber(1).default(1000),
  runningTurns: wholeNumber(1).default(2000),
  queuedTurns: wholeNumber(0).default(10_000),
  callerActiveTasks: wholeNumber(1).optional(),
  callerRequestsPerMinute: wholeNumber(1).optional(),
  authFailuresPerMinute: wholeNumber(1).default(60),
  openStreams: wholeNumber(1).default(20_000),
  stalledReaderMs: wholeNumber(1).default(30_000),
});

const longTime = wholeNumber(1, 100 * 365 * 24 * 3600_000);

const shared = {
  publicUrl: httpUrl
    .refine((url) => !/[?#@]/.test(url), { error: 'must have no query, fragment or credentials' })
    .transform((url) => new URL(url).href.replace(/\/+$/, ''))
    .optional()
    .describe('The address that the card gives, if callers come through a proxy.'),
  store: text
    .refine((store) => isPostgresUrl(store) || !/^(\w+:\/\/|postgres(ql)?:)/i.test(store), {
      error: 'expected a postgres:// URL, the path of a SQLite file, or ":memory:"',
    })
    .default(DEFAULT_STORE)
    .describe('A postgres:// URL, the path of a SQLite file, or ":memory:".'),
  sqlite: z
    .strictObject({
      synchronous: z
        .string()
        .toLowerCase()
        .pipe(z.enum(['full', 'normal']))
        .optional(),
    })
    .optional(),
  versions: oneOrMany(z.enum(VERSIONS))
    .transform((versions) => [...new Set(versions)])
    .prefault([...STABLE_VERSIONS])
    .describe('The protocol versions to serve. 1.1 is a preview.'),
  files: filesSchema,
  rules: rulesSchema,
  tenants: tenantsSchema,
  push: pushSchema,
  mcp: mcpSchema,
  signing: z.strictObject({ keyFiles: oneOrMany(text) }).optional(),
  base64TwiceCallers: z
    .array(text)
    .default([])
    .describe('Callers whose 0.3 protobuf messages hold a file as base64 text.'),
  allowedOrigins: z
    .array(httpUrl.transform((url) => new URL(url).origin))
    .default([])
    .describe('Origins whose web pages may call the agent.'),
  console: flag.default(true).describe('Whether the web console is served, at /console.'),
  limits: limits.prefault({}),
  budget: budgetSchema,
  deduplicate: flag.default(true).describe('Whether a retried send joins the first.'),
  cardMaxAgeSeconds: wholeNumber(0).default(300),
  leaseMs: wholeNumber(100)
    .default(10_000)
    .describe('How long after a crash a running task is resumed or failed.'),
  drainMs: wholeNumber(0).default(3000).describe('How long a shutdown waits for running turns.'),
  turnTimeoutMs: longTime.optional().describe('A turn that runs for longer fails its task.'),
  answerTimeoutMs: longTime.optional().describe('A task whose question has no answer for this long fails.'),
  retentionMs: longTime.optional().describe('Finished tasks are deleted after this long.'),
  logLevel: z.enum(LOG_LEVELS).default('info'),
};

const listening = {
  host: text.default('127.0.0.1'),
  port: wholeNumber(0, 65535).default(4100),
  keepAliveMs: wholeNumber(1, 24 * 3600_000)
    .default(65_000)
    .describe('How long an idle connection is kept. It must be longer than a load balancer keeps it.'),
  tls: z.strictObject({ certFile: text, keyFile: text }).optional(),
  grpc: orOff(
    z.strictObject({
      port: wholeNumber(0, 65535).optional(),
      publicAddress: z
        .string()
        .regex(/^[^\s/]+:\d+$/, { error: 'expected host:port' })
        .optional(),
    }),
  ),
};

const logger = z
  .custom<Log>(
    (value) => isRecord(value) && LOG_LEVELS.slice(0, 4).every((level) => typeof value[level] === 'function'),
    {
      error: 'expected the methods debug, info, warn and error',
    },
  )
  .optional();

export const configFileSchema = z.strictObject({
  $schema: z.string().optional(),
  ...listening,
  ...shared,
  auth: authInFile,
  agents: agentsInFile,
});

const inCode = { ...shared, auth: authInCode, agents: agentsInCode, logger };
export const serveSchema = z.strictObject({ ...listening, ...inCode });
export const reloadSchema = serveSchema.pick({ auth: true, rules: true, agents: true });
export const handlerSchema = z.strictObject({
  ...inCode,
  basePath: z
    .string()
    .regex(/^(\/[\w.~-]+)*\/?$/, { error: 'expected a path such as /agent' })
    .transform((path) => path.replace(/\/$/, ''))
    .default(''),
});

/** Checked options, with their defaults filled in. */
export type Settings = Omit<z.output<typeof serveSchema>, keyof typeof listening>;
export type Listening = Pick<z.output<typeof serveSchema>, keyof typeof listening>;

export function readOptions<Output>(schema: z.ZodType<Output>, options: unknown, source = 'options'): Output {
  const result = schema.safeParse(options);
  if (result.success) return result.data;
  throw new TypeError(`Invalid ${source}: ${describeViolations(violationsOf(result.error))}`);
}
