import { useState } from 'preact/hooks';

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
  return (
    <button type="button" class="quiet" onClick={advance}>
      Theme: {theme}
    </button>
  );
}
