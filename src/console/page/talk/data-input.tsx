import type { AgentCard } from '../../../protocol/card-types.ts';
import { askedAgain, questionIdOf } from '../../../protocol/questions.ts';
import { answerSchemaOf, outlineOf, skillSchemasOf } from '../../../protocol/schemas-extension.ts';
import type { Task } from '../../../protocol/types.ts';
import { mediaTypesOverlap } from '../../../support/media-types.ts';
import type { Draft } from './draft.ts';
import { type Field, type Form, formOf, idOf, parseData, textsOf, valueIn } from './form-fields.ts';

/** The form of the open question, or else of the skill that a new task would be for. */
export function formFor(card: AgentCard, skillId: string, task: Task | undefined): Form | undefined {
  if (task) {
    const questionId = questionIdOf(task.status);
    const schema = answerSchemaOf(task.status.message);
    // A question that is asked again keeps what was filled in.
    return questionId && schema ? formOf(`question ${askedAgain(questionId, 0)}`, schema) : undefined;
  }
  const skill = card.skills.length === 1 ? card.skills[0] : card.skills.find(({ id }) => id === skillId);
  const modes = skill?.inputModes?.length ? skill.inputModes : card.defaultInputModes;
  const takes = (type: string) => modes.some((mode) => mediaTypesOverlap(mode, type));
  const anyJson = takes('application/json') && !takes('text/plain') ? {} : undefined;
  const schema = (skill && skillSchemasOf(card, skill.id).input) ?? anyJson;
  return schema && formOf(`skill ${skill?.id}`, schema);
}

/** Opens or closes the JSON editor. The value goes with it, to or from the form. */
export function toggleJson(draft: Draft, form: Form | undefined): void {
  const { json, forms } = draft.written;
  if (json === undefined) {
    const value = form && valueIn(form, forms[form.key] ?? {}, { isPartial: true });
    draft.write({ json: JSON.stringify(value, null, 2) ?? '' });
    return;
  }
  if (form) draft.fill(form, textsOf(form, parseData(json, 'The JSON')));
  draft.write({ json: undefined });
}

function choiceText(choice: unknown): string {
  if (typeof choice === 'boolean') return choice ? 'Yes' : 'No';
  return typeof choice === 'string' ? choice : JSON.stringify(choice);
}

function FieldView({ field, text, onText }: { field: Field; text: string; onText(text: string): void }) {
  const { kind, label, description, isRequired, schema, choices } = field;
  const control = {
    value: text,
    'aria-label': label,
    'aria-required': isRequired,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onText(currentTarget.value),
  };
  const byDefault = 'default' in schema ? choiceText(schema.default) : undefined;
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: It holds one of the controls below.
    <label class={`field of-${kind}`}>
      <span>
        {label} {!isRequired && <span class="muted">optional</span>}
      </span>
      {kind === 'choice' && (
        <select {...control}>
          <option value="">{byDefault && `Default: ${byDefault}`}</option>
          {choices.map((choice, index) => (
            <option key={index} value={JSON.stringify(choice)}>
              {choiceText(choice)}
            </option>
          ))}
        </select>
      )}
      {kind === 'json' && (
        <textarea {...control} class="code" spellcheck={false} placeholder={`JSON: ${outlineOf(schema)}`} />
      )}
      {kind === 'date' && <input {...control} type="date" />}
      {(kind === 'string' || kind === 'number') && <input {...control} placeholder={byDefault} />}
      {description && <small>{description}</small>}
    </label>
  );
}

export function DataInput({ draft, form }: { draft: Draft; form: Form | undefined }) {
  const { json } = draft.written;
  if (json !== undefined)
    return (
      <textarea
        class="code"
        rows={4}
        aria-label="JSON data"
        placeholder="JSON, which is sent as a data part"
        spellcheck={false}
        value={json}
        onInput={({ currentTarget }) => draft.write({ json: currentTarget.value })}
      />
    );
  if (!form) return null;
  const texts = () => draft.written.forms[form.key] ?? {};
  return (
    <fieldset class="fields" aria-label="Data">
      {form.fields.map((field) => (
        <FieldView
          key={form.key + idOf(field)}
          field={field}
          text={texts()[idOf(field)] ?? ''}
          onText={(text) => draft.fill(form, { ...texts(), [idOf(field)]: text })}
        />
      ))}
    </fieldset>
  );
}
