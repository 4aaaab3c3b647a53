import { isDeepStrictEqual } from 'node:util';
import type { Profile } from '../../agent/define-agent.ts';
import { findCard, openRemote } from '../../client/connect.ts';
import { fallbackNotice } from '../../client/discover.ts';
import { addressesOn } from '../../client/interfaces.ts';
import type { ConnectOptions } from '../../client/options.ts';
import type { FileReader } from '../../files/reader.ts';
import type { AgentSkill } from '../../protocol/card-types.ts';
import { A2AError, hasReason, invalidField } from '../../protocol/errors.ts';
import { filesMentionedIn } from '../../protocol/files.ts';
import { notesMayAnswer } from '../../protocol/lenient/answer-fold.ts';
import type { Message } from '../../protocol/types.ts';
import type { Log } from '../../support/log.ts';
import { Concealer, fileLocator, filesToCall, interfacesToCall } from './addresses.ts';
import { profileOf, unknownProfile } from './profile.ts';
import { type AssertionFor, type OnBehalf, type UpstreamCalls, UpstreamClient } from './upstream-client.ts';
import { forCaller } from './upstream-errors.ts';

export interface UpstreamSettings {
  url: string;
  connect: ConnectOptions;
  forwardIdentity: boolean;
  onBehalf?: { audience: string };
  join: boolean;
  /** Paths at the upstream's address under which its `url` parts are files to copy. */
  filePaths: string[];
  cardRefreshMs: number;
  /** For how long a task is followed through an outage. */
  reconnectTimeoutMs: number;
}

interface Connection extends UpstreamCalls {
  settings: UpstreamSettings;
  concealer: Concealer;
  profile: Profile;
  /** Absent if there is an extended card that could not be read. */
  extendedSkills: AgentSkill[] | undefined;
}

const CARD_TIMEOUT_MS = 5000;

/** A remote agent and its card, which is kept fresh. While the card cannot be read, the last good one holds. */
export class Upstream {
  /** How many waiting tasks are being polled. */
  polls = 0;
  readonly #name: string;
  readonly #log: Log;
  readonly #assertionFor: AssertionFor | undefined;
  #settings: UpstreamSettings;
  #connection: Connection | undefined;
  /** By URL, the connections that a reload has replaced. */
  readonly #former = new Map<string, Connection>();
  #failure: unknown;
  #refreshing: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #unknown: Profile;

  constructor(name: string, settings: UpstreamSettings, log: Log, assertionFor?: AssertionFor) {
    this.#assertionFor = assertionFor;
    this.#name = name;
    this.#log = log;
    this.#settings = settings;
    this.#unknown = unknownProfile(name);
    this.configure(settings);
  }

  get settings(): UpstreamSettings {
    return this.#settings;
  }

  /** It is the same object for as long as it says the same. */
  get profile(): Profile {
    return this.#connection?.profile ?? this.#unknown;
  }

  /** Whether its card has been read under the present settings. */
  get known(): boolean {
    return this.#connection?.settings === this.#settings;
  }

  /** Whether the last try at its card worked. */
  get up(): boolean {
    return this.known && this.#failure === undefined;
  }

  /** Whether its cards have been read, the extended one too, so that it has no skill but those of `profile`. */
  get skillsKnown(): boolean {
    return this.#connection?.extendedSkills !== undefined;
  }

  get concealer(): Concealer {
    return this.#connection?.concealer ?? new Concealer([new URL(this.#settings.url)]);
  }

  /** Calls under way keep their connections. */
  configure(settings: UpstreamSettings): void {
    if (this.#timer && isDeepStrictEqual(settings, this.#settings)) return;
    this.close();
    if (this.#connection) this.#former.set(this.#connection.settings.url, this.#connection);
    this.#settings = settings;
    this.#refreshing = undefined;
    this.#timer = setInterval(() => this.refresh(), settings.cardRefreshMs).unref();
    void this.refresh();
  }

  close(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Never rejects. */
  refresh(): Promise<void> {
    const settings = this.#settings;
    const adopt = (outcome: { connection?: Connection; failure?: unknown }) => {
      if (settings !== this.#settings) return;
      if (outcome.failure && !this.#failure)
        this.#log.warn(
          { agent: this.#name, err: outcome.failure },
          "could not read the upstream agent's card",
        );
      if (outcome.connection && !this.up)
        this.#log.info({ agent: this.#name }, "read the upstream agent's card");
      this.#connection = outcome.connection ?? this.#connection;
      this.#failure = outcome.failure;
      this.#refreshing = undefined;
    };
    this.#refreshing ??= this.#connect(settings).then(
      (connection) => adopt({ connection }),
      (failure) => adopt({ failure }),
    );
    return this.#refreshing;
  }

  /** Throws what kept its card from being read. Nothing has been sent to it then. */
  async ready(): Promise<void> {
    if (!this.known) await this.refresh();
    if (this.known) return;
    const reason = hasReason(this.#failure, 'UNTRUSTED_CARD') ? 'UNTRUSTED_CARD' : 'UNREACHABLE';
    throw new A2AError(reason, "The upstream agent's card cannot be read", { cause: this.#failure });
  }

  /** To the upstream all our callers are one, so none may name a file that is kept there. */
  refuseItsFiles({ parts }: Message, ours: FileReader): void {
    const connections = [...this.#former.values(), this.#connection];
    const isTheirs = (url: string) =>
      !ours.idOf(url) && connections.some((known) => known?.files.locate(url));
    const index = parts.findIndex((part) =>
      [...(part.url ? [part.url] : []), ...filesMentionedIn([part])].some(isTheirs),
    );
    if (index >= 0)
      throw invalidField(
        `message.parts[${index}]${parts[index]?.url ? '.url' : ''}`,
        'the file was not found',
      );
  }

  explain(error: unknown): A2AError {
    // It may have come back with other addresses.
    if (error instanceof A2AError && ['UNREACHABLE', 'METHOD_NOT_FOUND'].includes(error.reason))
      void this.refresh();
    return forCaller(error, this.concealer);
  }

  /** A task that began under an earlier `url` stays with that address for as long as it can be reached. */
  for(behalf: OnBehalf, url = this.#settings.url): UpstreamClient {
    const former = () => (url === this.#settings.url ? undefined : this.#former.get(url));
    return new UpstreamClient(behalf, {
      forwardIdentity: this.#settings.forwardIdentity,
      assertionFor: this.#assertionFor as AssertionFor,
      connection: () => (former() ?? this.#connection) as Connection,
      ready: async () => void (former() ?? (await this.ready())),
      onUnreachable: () => this.#former.delete(url),
    });
  }

  async #connect(settings: UpstreamSettings): Promise<Connection> {
    const url = new URL(settings.url);
    const { trustedKeys, ...options } = settings.connect;
    const signal = AbortSignal.timeout(CARD_TIMEOUT_MS);
    const { card, url: cardUrl } = await findCard(url, { ...options, trustedKeys, cardCache: false, signal });
    const supportedInterfaces = interfacesToCall(card, url, options.trustedOrigins ?? [], cardUrl);
    const { remote, files, withBearer, found } = await openRemote(
      { ...card, supportedInterfaces },
      { ...options, trustedOrigins: [url.origin, ...(options.trustedOrigins ?? [])] },
    );

    const earlier = this.#connection;
    const notice = fallbackNotice(url, card, cardUrl);
    if (notice && !this.known) this.#log.warn({ agent: this.#name }, notice);
    const extendedSkills = card.capabilities.extendedAgentCard
      ? await remote.call('GetExtendedAgentCard', {}, { signal }).then(
          ({ skills }) => skills,
          (err) => {
            this.#log[earlier ? 'debug' : 'warn'](
              { agent: this.#name, err },
              "could not read the upstream agent's extended card",
            );
            return earlier?.extendedSkills;
          },
        )
      : [];
    const addresses = [
      url,
      new URL(cardUrl ?? url),
      ...addressesOn(card, cardUrl),
      ...addressesOn(found.card),
    ];
    const concealer = new Concealer(addresses.filter((address) => address !== undefined));
    const profile = profileOf(card, extendedSkills ?? [], concealer);
    const fileOptions = {
      params: filesToCall(card, url, options.trustedOrigins ?? []),
      locateOthers: fileLocator(url, settings.filePaths, concealer),
    };
    return {
      settings,
      remote,
      files: files.with(fileOptions),
      withBearer(bearer) {
        const signed = withBearer(bearer);
        return { remote: signed.remote, files: signed.files.with(fileOptions) };
      },
      concealer,
      extendedSkills,
      canStream: card.capabilities.streaming === true,
      notesMayAnswer: notesMayAnswer(card),
      profile: earlier && isDeepStrictEqual(profile, earlier.profile) ? earlier.profile : profile,
    };
  }
}
