const FRAMES = [...'⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏'];
const FRAME_MS = 100;
const QUIET_MS = 500;
const ERASE_LINE = '\r\x1b[K';

let isDrawn = false;
let isMidLine = false;

/** A line on a terminal's standard error which shows that work goes on. Any other output takes its place. */
export const activity = {
  visible: process.stderr.isTTY === true && process.env.TERM !== 'dumb',

  /** To be called with whatever is about to be written. */
  clear(next: string): void {
    if (isDrawn) process.stderr.write(ERASE_LINE);
    isDrawn = false;
    if (next) isMidLine = !next.endsWith('\n');
  },

  async during<Result>(work: () => Promise<Result>): Promise<Result> {
    if (!activity.visible) return work();
    const startedAt = Date.now();
    const timer = setInterval(() => {
      const ms = Date.now() - startedAt;
      if (isMidLine || ms < QUIET_MS) return;
      process.stderr.write(
        `${ERASE_LINE}${FRAMES[Math.floor(ms / FRAME_MS) % FRAMES.length]} working, ${Math.floor(ms / 1000)} s`,
      );
      isDrawn = true;
    }, FRAME_MS).unref();
    try {
      return await work();
    } finally {
      clearInterval(timer);
      activity.clear('');
    }
  },
};
