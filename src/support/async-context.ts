import { AsyncLocalStorage } from 'node:async_hooks';

/**
 * Runs work outside the async context of whatever set it off. A timer or a free worker that one task's code leaves behind
 * would otherwise hand that code's context, such as a framework's current run, to another task.
 */
export const inOwnContext = AsyncLocalStorage.snapshot();
