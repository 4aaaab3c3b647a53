import { sendRequest } from '../../../client/send-request.ts';
import { hasReason, isRetryable } from '../../../protocol/errors.ts';
import { questionIdOf } from '../../../protocol/questions.ts';
import { isInterrupted } from '../../../protocol/task-state.ts';
import type { Message, Part, Task } from '../../../protocol/types.ts';
import type { Agent } from '../agent.ts';
import type { TabMemory } from '../tab-memory.ts';
import { Model } from '../ui/model.ts';
import type { Conversation } from './conversation.ts';
import { type Form, parseData, type Texts, valueIn } from './form-fields.ts';

/** What the user has written. */
interface Written {
  text: string;
  skill: string;
  /** The text of the JSON editor, while that is open. */
  json?: string;
  /** By the form's key. */
  forms: Record<string, Texts>;
  /** A message that may have reached the agent. While the draft is the same, so is the message, and its id. */
  unconfirmed?: Pick<Written, 'text' | 'json' | 'forms'> & {
    message: Message;
    fingerprint: string;
    files: string[];
    formKey?: string;
  };
}

interface Target {
  agent: Agent;
  conversation: Conversation;
  task: Task | undefined;
  form: Form | undefined;
}

const identityOf = ({ name, size, lastModified }: File) => JSON.stringify([name, size, lastModified]);

/** The next message. Nothing leaves it until the agent has taken it. */
export class Draft extends Model {
  readonly written: Written;
  files: File[] = [];
  /** How much of each file has been uploaded, from 0 to 1. */
  readonly progress = new Map<File, number>();
  sending: AbortController | undefined;
  error: unknown;
  /** How many messages have been taken. */
  sent = 0;
  /** Ends the last message's stream. A browser has only six connections to a server, and a task may run for hours. */
  #stream: AbortController | undefined;
  /** The message that was unconfirmed before a reload. It has its attachments, which the draft has lost. */
  readonly #restored: Message | undefined;

  constructor(memory: TabMemory, name: string) {
    super();
    this.written = memory.keep(name, () => this.written) ?? { text: '', skill: '', forms: {} };
    this.#restored = this.written.unconfirmed?.message;
  }

  write(changes: Partial<Written>): void {
    Object.assign(this.written, changes);
    this.changed();
  }

  fill({ key }: Form, texts: Texts): void {
    this.write({ forms: { ...this.written.forms, [key]: texts } });
  }

  /** Shows what `action` throws beside the draft. */
  async attempt(action: () => unknown): Promise<void> {
    this.error = undefined;
    try {
      await action();
    } catch (error) {
      this.error = error;
    }
    this.changed();
  }

  async send(target: Target): Promise<void> {
    if (this.sending) return;
    const { written } = this;
    const { text, json, forms } = written;
    const { conversation, form } = target;
    const content = this.#content(form);
    if (content.length + this.files.length === 0) return;
    const files = this.files.map(identityOf);
    const fingerprint = JSON.stringify([conversation.contextId, written.skill, content]);
    const earlier = this.#repeated(fingerprint, files);
    this.#stream?.abort();
    this.#stream = this.sending = new AbortController();
    const { signal } = this.sending;
    this.changed();
    try {
      const message = earlier ?? (await this.#compose(content, target, signal));
      const formKey = target.task ? undefined : form?.key;
      written.unconfirmed = { message, text, json, forms, fingerprint, files, formKey };
      await conversation.send(message, { isRepeat: earlier !== undefined, signal });
      this.confirm();
    } catch (error) {
      if (signal.aborted) return;
      if (isRetryable(error) && written.unconfirmed)
        throw new Error(
          `${error.message}. The message is kept. If you send it again, the page first looks whether it arrived`,
        );
      if (!earlier || !hasReason(error, 'UNAUTHENTICATED')) written.unconfirmed = undefined;
      throw error;
    } finally {
      this.sending = undefined;
      this.progress.clear();
    }
  }

  /** The agent has the last message. What was added since stays, and so does an answer's form, in case it is refused. */
  confirm(): void {
    const { text, json, forms, unconfirmed } = this.written;
    if (!unconfirmed) return;
    const { formKey = '' } = unconfirmed;
    const { [formKey]: filled, ...others } = forms;
    const isRefilled = JSON.stringify(filled) !== JSON.stringify(unconfirmed.forms[formKey]);
    const rest = text.startsWith(unconfirmed.text) ? text.slice(unconfirmed.text.length) : text;
    this.files = this.files.filter((file) => !unconfirmed.files.includes(identityOf(file)));
    // An error that came during the send is about something else, such as a file that could not be attached.
    if (!this.sending) this.error = undefined;
    this.sent++;
    this.write({
      text: rest,
      json: json === unconfirmed.json ? undefined : json,
      forms: isRefilled ? forms : others,
      unconfirmed: undefined,
    });
  }

  /** The unconfirmed message, if the draft is still the same. */
  #repeated(fingerprint: string, files: string[]): Message | undefined {
    const { unconfirmed } = this.written;
    if (unconfirmed?.fingerprint !== fingerprint) return undefined;
    const lostItsFiles = unconfirmed.message === this.#restored && files.length === 0;
    return lostItsFiles || String(files) === String(unconfirmed.files) ? unconfirmed.message : undefined;
  }

  /** Text alone may answer a form, so one that is left empty then adds nothing. */
  #content(form: Form | undefined): Part[] {
    const { text, json, forms } = this.written;
    const parts: Part[] = text.trim() ? [{ text }] : [];
    const texts = (form && forms[form.key]) ?? {};
    const usesForm = Object.values(texts).some(Boolean) || parts.length + this.files.length === 0;
    const data =
      json === undefined
        ? form && usesForm
          ? valueIn(form, texts)
          : undefined
        : parseData(json, 'The JSON');
    return data === undefined ? parts : [...parts, { data }];
  }

  async #compose(
    content: Part[],
    { agent, conversation, task }: Target,
    signal: AbortSignal,
  ): Promise<Message> {
    const files = await agent.partsOf(this.files, signal, (file, share) => {
      this.progress.set(file, share);
      this.changed();
    });
    return sendRequest([...content, ...files], {
      contextId: conversation.contextId,
      taskId: task?.id,
      // It answers the question that the page shows, and never one that has come since.
      inReplyTo:
        task && (questionIdOf(task.status) ?? (isInterrupted(task.status.state) ? undefined : false)),
      skill: task ? undefined : this.written.skill || undefined,
    }).message;
  }
}
