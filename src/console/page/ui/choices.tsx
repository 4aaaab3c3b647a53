interface Props<Value> {
  label: string;
  choices: { value: Value; text: string; count?: number }[];
  chosen: Value;
  onChoose(value: Value): void;
}

/** A row of buttons, of which one is pressed. */
export function Choices<Value>({ label, choices, chosen, onChoose }: Props<Value>) {
  return (
    <fieldset class="choices wrap" aria-label={label}>
      {choices.map(({ value, text, count }) => (
        <button type="button" key={text} aria-pressed={value === chosen} onClick={() => onChoose(value)}>
          {text} {count !== undefined && <b>{count.toLocaleString()}</b>}
        </button>
      ))}
    </fieldset>
  );
}
