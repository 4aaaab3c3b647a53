import { useLayoutEffect, useRef } from 'preact/hooks';
import { Empty } from '../ui/notices.tsx';
import { linkWith } from '../ui/route.ts';
import { TaskDetail } from './task-detail.tsx';
import { TaskList, type TaskViewProps } from './task-list.tsx';

/** The focus goes to a task that is opened, and back to its row when it is closed. */
function useFocusOnTask(taskId: string | undefined) {
  const detail = useRef<HTMLElement>(null);
  const last = useRef<string | undefined>(undefined);
  useLayoutEffect(() => {
    const row =
      last.current && document.querySelector<HTMLElement>(`[data-id="${CSS.escape(last.current)}"]`);
    if (taskId) detail.current?.focus();
    else if (row) row.focus();
    last.current = taskId;
  }, [taskId]);
  return detail;
}

export function Tasks(props: TaskViewProps) {
  const { id: taskId } = props.params;
  const detail = useFocusOnTask(taskId);
  const listLink = linkWith({ id: undefined });
  return (
    <div class={taskId ? 'tasks has-task' : 'tasks'}>
      <TaskList {...props} />
      <section
        key={taskId}
        class="task-detail column scroll"
        aria-label="Task"
        ref={detail}
        tabIndex={-1}
        onKeyDown={({ key }) => key === 'Escape' && location.assign(listLink)}
      >
        {taskId ? (
          <>
            <a class="back" href={listLink}>
              ← Tasks
            </a>
            <TaskDetail {...props} taskId={taskId} />
          </>
        ) : (
          <Empty title="Choose a task">Its states, steps and artifacts are drawn here against time.</Empty>
        )}
      </section>
    </div>
  );
}
