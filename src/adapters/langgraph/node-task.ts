import type { TaskHandle } from '../../index.ts';
import { currentTask as ambientTask } from '../frameworks/context.ts';
import { type Frame, frames } from './graph-run.ts';

/** The methods that make no record. */
const UNRECORDED = ['progress', 'open', 'earlierTasks', 'referencedTasks', 'checkBudget', 'reject', 'fail'];

function inFrame<Target extends object>(target: Target, frame: Frame): Target {
  return new Proxy(target, {
    get(_target, key) {
      const member = Reflect.get(target, key);
      if (key === 'conversation') return inFrame(member as object, frame);
      if (typeof member !== 'function' || typeof key !== 'string' || UNRECORDED.includes(key)) return member;
      return (...given: unknown[]) => {
        const name = frame.run.nameOf(frame, typeof given[0] === 'string' ? `${key} ${given[0]}` : key, null);
        return frame.run.once(name, () => Reflect.apply(member, target, given));
      };
    },
  });
}

/**
 * The task that this node or tool is running for. Use it, and not the `task` of `run`: its calls belong to the node, so they
 * stay right when LangGraph skips the node or runs it again.
 *
 * @example
 * const { text } = await currentTask().ask('address', 'Where should it go?');
 */
export function currentTask(): TaskHandle {
  const frame = frames.getStore();
  return frame ? inFrame(ambientTask(), frame) : ambientTask();
}
