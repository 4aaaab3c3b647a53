import type { Viewer } from '../server.ts';
import type { Conversation } from '../talk/conversation.ts';
import { Empty } from '../ui/notices.tsx';
import { TaskDetail } from './task-detail.tsx';
import { TaskList } from './task-list.tsx';

export function Tasks({
  taskId,
  ...props
}: Viewer & { conversation: Conversation; taskId: string | undefined }) {
  return (
    <div class={taskId ? 'tasks has-task' : 'tasks'}>
      <TaskList {...props} taskId={taskId} />
      <section class="task-detail scroll" aria-label="Task">
        {taskId ? (
          <TaskDetail key={taskId} {...props} taskId={taskId} />
        ) : (
          <Empty title="Choose a task">Its states, steps and artifacts are drawn here against time.</Empty>
        )}
      </section>
    </div>
  );
}
