import { useState } from 'preact/hooks';
import { QuietButton } from './buttons.tsx';

const STORAGE_KEY = 'tasuki:theme';
const NEXT: Record<string, string> = { auto: 'light', light: 'dark', dark: 'auto' };

const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem(STORAGE_KEY) ?? 'auto';

export function ThemeSwitch() {
  const [theme, setTheme] = useState(dataset.theme ?? 'auto');
  const advance = () => {
    dataset.theme = NEXT[theme] ?? 'auto';
    localStorage.setItem(STORAGE_KEY, dataset.theme);
    setTheme(dataset.theme);
  };
  return <QuietButton onClick={advance}>Theme: {theme}</QuietButton>;
}
