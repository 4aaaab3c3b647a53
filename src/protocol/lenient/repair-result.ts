/**
 * Peers mix versions, and get minor fields wrong. This gives a peer's answer in 1.0's shape wherever it has one clear
 * meaning. A flaw in the state or the content is passed on, for `readResult` to name.
 */
import { v5 } from 'uuid';
import { isRecord } from '../../support/json.ts';
import { CURRENT_DIALECT, type Dialect } from '../dialect.ts';
import { message as messageSchema } from '../object-schemas.ts';
import { timestamp as timestampSchema } from '../proto-json.ts';
import { isStreaming, type Operation } from '../service.ts';
import type { Metadata } from '../types.ts';
import { JSON_DIALECT } from '../v0_3/json-dialect.ts';
import { protoDialect } from '../v0_3/proto-dialect.ts';
import { each, readState, reshaping } from '../v0_3/read-objects.ts';
import { field, flag, listOf, record, text, texts } from './fields.ts';
import { reasoningMark } from './reasoning.ts';
import { repairCard } from './repair-card.ts';

const CONTENT = ['text', 'raw', 'url', 'data'];
const DESCRIBES_PART = /^(kind|type|metadata|filename|media_?type)$/i;

const utf8 = new TextEncoder();

const isBlank = (value: unknown) => value === undefined || value === null || value === '';

/** The part's own members tell its version. Where they could be of either, the interface's version holds. */
function dialectOfPart(part: Metadata, declared: Dialect): Dialect {
  const file = record(part.file);
  if (!file) return part.kind === undefined ? declared : JSON_DIALECT;
  if (file.bytes !== undefined || file.uri !== undefined) return JSON_DIALECT;
  return declared === JSON_DIALECT || declared === CURRENT_DIALECT ? protoDialect({}) : declared;
}

function part(given: unknown, declared: Dialect): unknown[] {
  if (!isRecord(given)) return [typeof given === 'string' ? { text: given } : given];
  const read = dialectOfPart(given, declared).readPart(given) as Metadata;
  const content: Metadata = {
    text: read.text,
    raw: read.raw ?? given.raw,
    url: read.url ?? given.url,
    data: read.data === undefined ? given.data : read.data,
  };
  // Some writers spell out the members that are not set.
  if (typeof (content.text ?? content.raw ?? content.url) === 'string') content.data ??= undefined;
  if (CONTENT.some((name) => !isBlank(content[name])))
    for (const name of ['text', 'raw', 'url']) if (content[name] === '') content[name] = undefined;
  if (Object.keys(given).every((name) => DESCRIBES_PART.test(name))) return [];
  content.filename = text(read.filename ?? given.filename);
  content.mediaType = text(read.mediaType ?? field(given, 'mediaType'));
  content.metadata = record(read.metadata);
  return [content];
}

function parts(given: Metadata, dialect: Dialect): unknown[] {
  const listed = given.parts ?? given.content;
  // Content that stands outside any part would otherwise be lost without a word.
  if (listed === undefined && CONTENT.some((name) => !isBlank(given[name]))) return [{}];
  return listOf(listed).flatMap((one) => part(one, dialect));
}

/** A time with no zone is UTC, as Python writes it. */
function timestamp(value: unknown): string | undefined {
  const written = text(value)
    ?.toUpperCase()
    .replace(' ', 'T')
    .replace(/T[\d:.]+$/, '$&Z')
    .replace(/([+-]\d\d):?(\d\d)Z?$/, '$1:$2');
  return written && timestampSchema.safeParse(written).data;
}

const isFromUser = ({ role }: Metadata) => /^((role_)?user|human|1)$/i.test(text(role) ?? '');

/** Readers look at parts, so a message that is reasoning passes its mark on to each. */
const withMark = (one: unknown, mark: Metadata) =>
  isRecord(one) ? { ...one, metadata: { ...record(one.metadata), ...mark } } : one;

function message(given: unknown, dialect: Dialect): unknown {
  if (typeof given === 'string') return given ? message({ parts: given }, dialect) : undefined;
  if (!isRecord(given)) return given;
  const content = parts(given, dialect);
  const id = text(field(given, 'messageId'));
  // With neither an id nor parts, this is some other object, and its content would be lost.
  const isMessage = (given.parts ?? given.content) !== undefined;
  const mark = reasoningMark(record(given.metadata));
  return {
    // The same message must get the same id each time that it is read.
    messageId: id ?? (isMessage ? v5(utf8.encode(JSON.stringify(content)), v5.URL) : undefined),
    contextId: text(field(given, 'contextId')),
    taskId: text(field(given, 'taskId')),
    role: isFromUser(given) ? 'ROLE_USER' : 'ROLE_AGENT',
    parts: mark ? content.map((one) => withMark(one, mark)) : content,
    metadata: record(given.metadata),
    extensions: texts(given.extensions),
    referenceTaskIds: texts(field(given, 'referenceTaskIds')),
    elicitationIds: field(given, 'elicitationIds'),
  };
}

/** A chunk with no id could belong to any artifact, so only an artifact of a whole task gets a `fallbackId`. */
function artifact(given: unknown, dialect: Dialect, fallbackId?: string): unknown {
  if (!isRecord(given)) return given;
  return {
    artifactId: text(field(given, 'artifactId') ?? given.id) ?? fallbackId,
    name: text(given.name),
    description: text(given.description),
    parts: parts(given, dialect),
    metadata: record(given.metadata),
    extensions: texts(given.extensions),
    startGeneration: field(given, 'startGeneration'),
    endGeneration: field(given, 'endGeneration'),
    role: given.role,
  };
}

function status(given: unknown, dialect: Dialect): unknown {
  if (!isRecord(given)) return typeof given === 'string' ? { state: readState(given) } : given;
  const said = given.message ?? given.update;
  return {
    state: readState(given.state),
    message: isRecord(said) && Object.keys(said).length === 0 ? undefined : message(said, dialect),
    timestamp: timestamp(given.timestamp),
    elicitations: given.elicitations,
  };
}

function task(given: unknown, dialect: Dialect): unknown {
  if (!isRecord(given)) return given;
  const read = status(given.status, dialect);
  const artifacts = listOf(given.artifacts).map((one, at) => artifact(one, dialect, `artifact-${at}`));
  const history = listOf(given.history).map((one) => message(one, dialect));
  // With no other output, the last message of the history may be the answer.
  const last = artifacts.length === 0 && !record(read)?.message ? history.at(-1) : undefined;
  const mayBeAnswer = (entry: unknown) => entry === last && isRecord(entry) && !isFromUser(entry);
  return {
    id: text(given.id),
    contextId: text(field(given, 'contextId')),
    status: read,
    artifacts,
    history: history.filter((entry) => mayBeAnswer(entry) || messageSchema.safeParse(entry).success),
    metadata: record(given.metadata),
    generation: given.generation,
    timeline: given.timeline,
    elicitations: given.elicitations,
  };
}

function update(given: unknown, dialect: Dialect): unknown {
  if (!isRecord(given)) return given;
  return {
    taskId: text(field(given, 'taskId') ?? given.id),
    contextId: text(field(given, 'contextId')),
    status: status(given.status, dialect),
    artifact: artifact(given.artifact, dialect),
    append: flag(given.append),
    lastChunk: flag(field(given, 'lastChunk')),
    generation: given.generation,
    metadata: record(given.metadata),
  };
}

/** Recognises an event that has no wrapper by its members, because some agents leave out `kind`. */
function wrapped(event: Metadata): Metadata {
  if (event.artifact) return { artifactUpdate: event };
  if (event.status)
    return event.id && event.kind !== 'status-update' ? { task: event } : { statusUpdate: event };
  return event.parts || event.content || field(event, 'messageId') ? { message: event } : event;
}

function event(given: Metadata, dialect: Dialect): unknown {
  const members = wrapped(given);
  return {
    task: task(members.task, dialect),
    message: message(members.message ?? members.msg, dialect),
    statusUpdate: update(field(members, 'statusUpdate'), dialect),
    artifactUpdate: update(field(members, 'artifactUpdate'), dialect),
    messageUpdate: field(members, 'messageUpdate'),
  };
}

/** `dialect` is the one that the peer's card declares. */
export function repairResult(operation: Operation, result: unknown, dialect: Dialect): unknown {
  if (operation === 'GetExtendedAgentCard') return repairCard(result);
  if (operation === 'SendMessage' || isStreaming(operation))
    return reshaping((given) => event(given, dialect))(result);
  if (operation === 'GetTask' || operation === 'CancelTask')
    return task(record(result)?.task ?? result, dialect);
  if (operation === 'ListTasks')
    return reshaping((page) => ({ ...page, tasks: each((one) => task(one, dialect), page.tasks) }))(result);
  return dialect.readResult(operation, result);
}
