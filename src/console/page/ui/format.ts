import type { Tokens } from '../../api/types.ts';

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  if (ms < 3600_000) return `${(ms / 60_000).toFixed(1)} min`;
  return ms < 48 * 3600_000 ? `${(ms / 3600_000).toFixed(1)} h` : `${(ms / (24 * 3600_000)).toFixed(1)} d`;
}

/** The time of day, with the date unless that is today. */
export function formatTime(time: number): string {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, {
    dateStyle: isToday ? undefined : 'medium',
    timeStyle: 'medium',
    hourCycle: 'h23',
  });
}

export function formatTokens({ inputTokens, outputTokens }: Tokens): string {
  return `${inputTokens.toLocaleString()} tokens in, ${outputTokens.toLocaleString()} out`;
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  if (bytes >= 1024 ** 3) return `${(bytes / 1024 ** 3).toFixed(1)} GiB`;
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
}

export function pluralize(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? '' : 's'}`;
}

export function percent(share: number): string {
  return `${(share * 100).toFixed(3)}%`;
}

export function timeOf(timestamp: string | undefined): number | undefined {
  return Date.parse(timestamp ?? '') || undefined;
}
