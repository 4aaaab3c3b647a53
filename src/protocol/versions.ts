/** Everything that differs between versions of A2A. Other code asks these descriptions, and compares no numbers. */
import type { AgentCard, AgentInterface } from './card-types.ts';
import { CURRENT_DIALECT, type Dialect, type Quirks } from './dialect.ts';
import { A2AError } from './errors.ts';
import type { Operation } from './service.ts';
import { hybridCard } from './v0_3/card.ts';
import { JSON_DIALECT } from './v0_3/json-dialect.ts';
import { protoDialect } from './v0_3/proto-dialect.ts';
import { CURRENT_VERSION, IMPLIED_VERSION, VERSION_HEADER, VERSIONS, type Version } from './version-names.ts';

/** The HTTP methods, in the order that a client tries them, and a path with the request's fields in braces. */
type Route = [methods: string[], path: string];

export const PATH_FIELD = /\{(\w+)\}/g;

export interface Protocol {
  version: Version;
  /** Other numbers on a card that a client calls as this version. */
  aliases?: string[];
  /** It predates 1.0, so other rules apply to its errors and its JSON. */
  isLegacy: boolean;
  /** It follows drafts. Only a card that is asked for in this version lists it, since some clients take the newest 1.x that they see. */
  isPreview?: true;
  /** Its tasks have a generation, a timeline and elicitations, and its streams have every event of the log. */
  hasTimeline?: true;
  extensionsHeader: string;
  /** The codec of JSON-RPC and webhooks. */
  jsonDialect: Dialect;
  /** The codec of HTTP+JSON and gRPC. */
  protoDialect(quirks: Quirks): Dialect;
  writeCard(card: AgentCard): AgentCard;
  /** The JSON-RPC method of each operation that the version has. */
  methods: Partial<Record<Operation, string>>;
  /** A path that ends in a verb comes before the one that would take the verb for part of the id. */
  routes: Partial<Record<Operation, Route>>;
  routePrefix: string;
  /** An HTTP+JSON body also holds the fields that are in the path. */
  bodyRepeatsPath: boolean;
  grpcService: string;
  /** The gRPC methods that are not named after their operation. */
  grpcOperations?: Record<string, Operation>;
  /** The binding that a client tries first, because the others lose fields. */
  preferredBinding?: string;
  hasTenants: boolean;
  /** Its streams number their events, so that a subscriber can resume. */
  hasEventIds: boolean;
  subscriptionStartsWithTask: boolean;
  /** Whether a webhook is sent each event, or the whole task. */
  pushBody: 'event' | 'task';
  /** Replaces the configured media type of webhook posts. */
  pushContentType?: string;
  /** A push configuration may be fetched with no id. The codec then gives the task's id in its place. */
  pushConfigIdIsOptional: boolean;
}

const PUSH_CONFIGS = '/tasks/{taskId}/pushNotificationConfigs';

const ROUTES: Record<Exclude<Operation, 'SendLiveMessage'>, Route> = {
  SendMessage: [['POST'], '/message:send'],
  SendStreamingMessage: [['POST'], '/message:stream'],
  CancelTask: [['POST'], '/tasks/{id}:cancel'],
  // The specification's prose says POST and its proto says GET.
  SubscribeToTask: [['POST', 'GET'], '/tasks/{id}:subscribe'],
  GetTask: [['GET'], '/tasks/{id}'],
  ListTasks: [['GET'], '/tasks'],
  CreateTaskPushNotificationConfig: [['POST'], PUSH_CONFIGS],
  ListTaskPushNotificationConfigs: [['GET'], PUSH_CONFIGS],
  GetTaskPushNotificationConfig: [['GET'], `${PUSH_CONFIGS}/{id}`],
  DeleteTaskPushNotificationConfig: [['DELETE'], `${PUSH_CONFIGS}/{id}`],
  GetExtendedAgentCard: [['GET'], '/extendedAgentCard'],
};
const { ListTasks: _listTasks, ...ROUTES_WITHOUT_LIST } = ROUTES;

const V1_0: Protocol = {
  version: '1.0',
  isLegacy: false,
  extensionsHeader: 'a2a-extensions',
  jsonDialect: CURRENT_DIALECT,
  protoDialect: () => CURRENT_DIALECT,
  writeCard: (card) => card,
  methods: Object.fromEntries(Object.keys(ROUTES).map((operation) => [operation, operation])),
  routes: ROUTES,
  routePrefix: '',
  bodyRepeatsPath: false,
  grpcService: 'lf.a2a.v1.A2AService',
  hasTenants: true,
  hasEventIds: true,
  subscriptionStartsWithTask: true,
  pushBody: 'event',
  pushConfigIdIsOptional: false,
};

const V1_1: Protocol = {
  ...V1_0,
  version: '1.1',
  isPreview: true,
  hasTimeline: true,
  methods: { ...V1_0.methods, SendLiveMessage: 'SendLiveMessage' },
  routes: { ...ROUTES, SendLiveMessage: [['POST'], '/live'] },
};

const V0_3: Protocol = {
  version: '0.3',
  // The later revisions of 0.2 differ from 0.3 in nothing that a client sends.
  aliases: ['0.2'],
  isLegacy: true,
  extensionsHeader: 'x-a2a-extensions',
  jsonDialect: JSON_DIALECT,
  protoDialect,
  writeCard: hybridCard,
  methods: {
    SendMessage: 'message/send',
    SendStreamingMessage: 'message/stream',
    GetTask: 'tasks/get',
    CancelTask: 'tasks/cancel',
    SubscribeToTask: 'tasks/resubscribe',
    CreateTaskPushNotificationConfig: 'tasks/pushNotificationConfig/set',
    GetTaskPushNotificationConfig: 'tasks/pushNotificationConfig/get',
    ListTaskPushNotificationConfigs: 'tasks/pushNotificationConfig/list',
    DeleteTaskPushNotificationConfig: 'tasks/pushNotificationConfig/delete',
    GetExtendedAgentCard: 'agent/getAuthenticatedExtendedCard',
  },
  routes: {
    ...ROUTES_WITHOUT_LIST,
    // Python's 0.3 servers take only GET.
    SubscribeToTask: [['GET', 'POST'], '/tasks/{id}:subscribe'],
    GetExtendedAgentCard: [['GET'], '/card'],
  },
  routePrefix: '/v1',
  bodyRepeatsPath: true,
  grpcService: 'a2a.v1.A2AService',
  grpcOperations: {
    TaskSubscription: 'SubscribeToTask',
    ListTaskPushNotificationConfig: 'ListTaskPushNotificationConfigs',
    GetAgentCard: 'GetExtendedAgentCard',
  },
  preferredBinding: 'JSONRPC',
  hasTenants: false,
  // Its clients fail on a heartbeat that follows an id.
  hasEventIds: false,
  subscriptionStartsWithTask: false,
  pushBody: 'task',
  pushContentType: 'application/json',
  pushConfigIdIsOptional: true,
};

const BY_VERSION: Record<Version, Protocol> = { '1.0': V1_0, '0.3': V0_3, '1.1': V1_1 };

/** The stable versions, best first, and then the previews. */
export const PROTOCOLS = Object.values(BY_VERSION);

/** A request may name a version that does not exist. It is then answered, or refused, in the `fallback`. */
export function protocolOf(version: string, fallback: Version = CURRENT_VERSION): Protocol {
  return BY_VERSION[Object.hasOwn(BY_VERSION, version) ? (version as Version) : fallback];
}

/** Those of the served versions that a peer is told of, best first. */
export function versionsShownTo(spoken: string | undefined, served: readonly string[]): Protocol[] {
  const all = VERSIONS.filter((version) => served.includes(version)).map((version) => BY_VERSION[version]);
  const shown = all.filter(({ version, isPreview }) => !isPreview || version === spoken);
  return shown.length > 0 ? shown : all;
}

/** The version in which a client calls one of a card's interfaces, if it can. */
export function protocolAt({ protocolVersion }: AgentInterface): Protocol | undefined {
  return PROTOCOLS.find(
    ({ version, aliases }) => version === protocolVersion || aliases?.includes(protocolVersion),
  );
}

/** For a method or path of one version in a request that speaks another. */
export function wrongVersion(what: string, belongsTo: Version, spoken: string): A2AError {
  const fact = `${what} belongs to A2A ${belongsTo}`;
  return spoken === IMPLIED_VERSION
    ? new A2AError(
        'VERSION_NOT_SUPPORTED',
        `${fact}, and a request without that version means ${spoken}. Send "${VERSION_HEADER}: ${belongsTo}"`,
      )
    : new A2AError('METHOD_NOT_FOUND', `${fact}, but the request has "${VERSION_HEADER}: ${spoken}"`);
}
