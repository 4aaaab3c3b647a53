import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import type { AgentSkill } from '../../../protocol/card-types.ts';
import { isRecord, parseJson } from '../../../support/json.ts';
import { EventList, type ReceivedEvent } from '../content/events.tsx';
import { save } from '../content/files.ts';
import { QuietButton } from '../ui/buttons.tsx';
import { useStickToEnd } from '../ui/hooks.ts';
import { useModel } from '../ui/model.ts';
import { currentRoute, linkTo, linkWith, type Params } from '../ui/route.ts';
import { Card } from './card.tsx';
import { Composer } from './composer.tsx';
import type { Conversation } from './conversation.ts';
import { formFor, toggleJson } from './data-input.tsx';
import type { Talks } from './talks.ts';
import { Transcript } from './transcript.tsx';

/** An example replaces another, and is added to anything else that is typed. One in JSON fills the skill's empty form. */
function takeExample({ agent: { card }, draft }: Talks, example: string, { id }: AgentSkill): void {
  const { text, json, forms } = draft.written;
  const form = formFor(card, id, undefined);
  if (card.skills.length > 1) draft.write({ skill: id });
  if (form && isRecord(parseJson(example)) && !json && !Object.values(forms[form.key] ?? {}).some(Boolean)) {
    draft.write({ json: example });
    toggleJson(draft, form);
    return;
  }
  const isReplaced = !text.trim() || card.skills.some(({ examples }) => examples?.includes(text));
  draft.write({ text: isReplaced ? example : `${text.trimEnd()}\n${example}` });
}

function RawEvents({ conversation: { records, replies } }: { conversation: Conversation }) {
  const box = useStickToEnd<HTMLDivElement>();
  const events: ReceivedEvent[] = [
    ...replies.flatMap(({ messages }) => messages.map((message) => ({ event: { message } }))),
    ...records.flatMap((record) => record.events),
  ];
  return (
    <aside class="raw column" aria-label="Raw events">
      <header class="bar row">
        <h2>Raw events</h2>
        <QuietButton
          disabled={events.length === 0}
          onClick={() =>
            save(
              'events.jsonl',
              events.map(({ event }) => `${JSON.stringify(event)}\n`),
            )
          }
        >
          Save
        </QuietButton>
      </header>
      <div class="scroll" ref={box}>
        <EventList events={events} />
      </div>
    </aside>
  );
}

export function Talk({ talks, params }: { talks: Talks; params: Params }) {
  const { agent, draft } = talks;
  const conversation = talks.conversationAt(params.context);
  const { contextId } = conversation;
  const task = conversation.openTask(params.task);
  const input = useRef<HTMLTextAreaElement>(null);
  useModel(conversation);
  useModel(draft);
  useEffect(() => {
    const controller = new AbortController();
    void conversation.follow(controller.signal, params.task);
    return () => controller.abort();
  }, [conversation, params.task]);
  useLayoutEffect(() => {
    const { unconfirmed } = draft.written;
    // The reply was lost, and the message has turned up in its task.
    if (unconfirmed && !draft.sending && conversation.has(unconfirmed.message)) draft.confirm();
    const { view, params: now } = currentRoute();
    if (
      contextId !== undefined &&
      params.context === undefined &&
      !now.context &&
      ['', 'talk'].includes(view)
    )
      location.replace(linkWith({ context: contextId }));
  });
  // The focus is not taken from a control, such as the list of agents.
  useEffect(() => {
    if (document.activeElement === document.body) input.current?.focus({ preventScroll: true });
  }, []);

  function startNew() {
    talks.startNew();
    location.assign(linkTo('talk'));
    void draft.attempt(() => input.current?.focus());
  }

  return (
    <div class="talk">
      <Card
        card={agent.card}
        onExample={(example, skill) => {
          void draft.attempt(() => takeExample(talks, example, skill));
          input.current?.focus();
        }}
      />
      <section class="chat column" aria-label="Chat">
        <header class="bar row">
          <h2>Conversation</h2>
          <QuietButton onClick={startNew}>New conversation</QuietButton>
        </header>
        <Transcript conversation={conversation} draft={draft} openTaskId={task?.id} />
        <Composer
          talks={talks}
          conversation={conversation}
          task={task}
          isLoading={!conversation.knowsOpenTask(params.task)}
          input={input}
        />
      </section>
      <RawEvents conversation={conversation} />
    </div>
  );
}
