/** What a process uses, read from Linux's /proc so that every language is measured alike. */
import { readFileSync } from 'node:fs';

const MICROS_PER_TICK = 10_000;

const read = (pid, file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');

/** User and system time of all threads, and of children that have ended. */
export function cpuMicros(pid) {
  const ticks = read(pid, 'stat').split(') ').at(-1).split(' ').slice(11, 15);
  return ticks.reduce((sum, count) => sum + Number(count), 0) * MICROS_PER_TICK;
}

/** The same with the children that still run, as PostgreSQL has one for each connection. */
export function familyCpuMicros(pid) {
  const children = read(pid, `task/${pid}/children`).match(/\d+/g) ?? [];
  try {
    return [pid, ...children].reduce((sum, member) => sum + cpuMicros(member), 0);
  } catch (error) {
    if (error.code !== 'ENOENT' && error.code !== 'ESRCH') throw error;
    // A child has just ended, and its time has moved to the parent.
    return familyCpuMicros(pid);
  }
}

export function residentBytes(pid) {
  return Number(read(pid, 'status').match(/VmRSS:\s*(\d+)/)[1]) * 1024;
}

export function peakResidentBytes(pid) {
  return Number(read(pid, 'status').match(/VmHWM:\s*(\d+)/)[1]) * 1024;
}
