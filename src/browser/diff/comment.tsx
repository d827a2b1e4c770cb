import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { submitOnCtrlEnter } from '../parts/dialog.js';
import type { Comment, Review } from './review.js';

/** What is typed is kept at once, so there is nothing to cancel. */
function Editor({ comment: { id, text, line }, review }: { comment: Comment; review: Review }): VNode {
  const area = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => area.current?.focus(), []);
  const close = (event: Event): void => {
    event.preventDefault();
    area.current?.closest('.commented')?.querySelector<HTMLElement>('button.number')?.focus();
    review.edit(undefined);
  };
  return (
    <form
      class="comment"
      onSubmit={close}
      onKeyDown={(event) => (event.key === 'Escape' ? close(event) : submitOnCtrlEnter(event))}
    >
      <textarea
        ref={area}
        aria-label={`Your comment on line ${line}`}
        placeholder="What should change here?"
        rows={2}
        value={text}
        onInput={(event) => review.write(id, event.currentTarget.value)}
      />
      <div class="buttons">
        <button type="button" onClick={() => review.remove(id)}>
          Delete
        </button>
        <button type="submit" class="primary">
          Add comment
        </button>
      </div>
    </form>
  );
}

export function CommentView({ comment, review }: { comment: Comment; review: Review }): VNode | null {
  if (comment.id === review.editing) return <Editor comment={comment} review={review} />;
  if (!comment.text.trim()) return null;
  return (
    <div class="comment written">
      <p>{comment.text}</p>
      <button type="button" class="quiet" onClick={() => review.edit(comment.id)}>
        Edit
      </button>
    </div>
  );
}
