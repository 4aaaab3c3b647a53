import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { type Params, setFilter } from './route.ts';

const TYPING_MS = 250;

interface Props {
  /** The parameter of the address that holds its value. */
  name: string;
  label: string;
  params: Params;
}

export function TextFilter({ name, label, params, placeholder = label }: Props & { placeholder?: string }) {
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  const value = params[name] ?? '';
  // What is being typed is newer than the address.
  useLayoutEffect(() => {
    if (input.current && timer.current === undefined && input.current.value.trim() !== value)
      input.current.value = value;
  }, [value]);
  useEffect(() => () => clearTimeout(timer.current), []);

  function applySoon() {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      timer.current = undefined;
      setFilter({ [name]: input.current?.value.trim() });
    }, TYPING_MS);
  }
  return (
    <input
      ref={input}
      type="search"
      name={name}
      aria-label={label}
      placeholder={placeholder}
      onInput={applySoon}
    />
  );
}

export function SelectFilter({
  name,
  label,
  params,
  options,
}: Props & { options: [value: string, text: string][] }) {
  return (
    <select
      aria-label={label}
      value={params[name] ?? ''}
      onChange={({ currentTarget }) => setFilter({ [name]: currentTarget.value })}
    >
      {options.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
}
