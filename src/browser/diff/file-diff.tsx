import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { count, printableLine } from '../../base/text.js';
import type { DiffFile } from '../../dashboard/diff-files.js';
import { Icon } from '../parts/icon.js';
import { Lines } from '../parts/lane-facts.js';
import { CommentView } from './comment.js';
import { codeOf, languageOf } from './highlight.js';
import { isOn, type Review } from './review.js';
import { type Line, linesOf, type Row, splitRows } from './rows.js';
import { WhenNear } from './when-near.js';

interface FileProps {
  file: DiffFile;
  isSplit?: boolean;
  /** Without one, it can only be read. */
  review?: Review;
}

const ROWS_PER_PART = 40;
const ROW_PX = 20;

function lineOf(
  { file: { path }, review }: FileProps,
  line: Line | undefined,
  side: 'old' | 'new' | 'both',
  isTabStop: boolean,
): VNode {
  if (!line) return <div class="line missing" />;
  if (line.kind === 'gap' || line.kind === 'note') return <div class="line gap">{line.text.trim()}</div>;
  const numbers = (side === 'both' ? [line.old, line.new] : [line[side]]).map((number, at) => (
    <span key={at}>{number}</span>
  ));
  const label = `Comment on ${line.new === undefined ? 'deleted line' : 'line'} ${line.new ?? line.old}`;
  return (
    <div class={`line ${line.kind}`}>
      {review ? (
        <button
          type="button"
          class="number"
          aria-label={label}
          tabIndex={isTabStop ? 0 : -1}
          onClick={() => review.begin(path, line)}
        >
          {numbers}
        </button>
      ) : (
        <span class="number">{numbers}</span>
      )}
      <code>{codeOf(line, languageOf(path))}</code>
    </div>
  );
}

function rowsOf(props: FileProps, rows: readonly Row[]): VNode[] {
  const { file, review } = props;
  const comments = review?.comments.filter(({ path }) => path === file.path) ?? [];
  const tabStop = rows.findIndex((row) => row.some((line) => line?.old ?? line?.new));
  return rows.map((row, at) => {
    const own = comments.filter((comment) => row.some((line) => line && isOn(comment, line)));
    return (
      <div key={at} class={own.length > 0 ? 'row commented' : 'row'}>
        {row.map((line, column) =>
          lineOf(props, line, row.length === 1 ? 'both' : column === 0 ? 'old' : 'new', at === tabStop),
        )}
        {review && own.map((comment) => <CommentView key={comment.id} comment={comment} review={review} />)}
      </div>
    );
  });
}

function Body(props: FileProps): VNode {
  const { file, isSplit } = props;
  const parts = useMemo(() => {
    const lines = linesOf(file);
    const rows = isSplit ? splitRows(lines) : lines.map((line): Row => [line]);
    return Array.from({ length: Math.ceil(rows.length / ROWS_PER_PART) }, (_, at) =>
      rows.slice(at * ROWS_PER_PART, (at + 1) * ROWS_PER_PART),
    );
  }, [file.id, isSplit]);
  if (parts.length === 0)
    return (
      <p class="pending">{file.notes.includes('binary') ? 'A binary file is not shown.' : 'No line has changed.'}</p>
    );
  return (
    <div class="code">
      {parts.map((rows, at) => (
        <WhenNear key={at} guessedHeight={rows.length * ROW_PX} draw={() => rowsOf(props, rows)} />
      ))}
    </div>
  );
}

function FileDiff(props: FileProps): VNode {
  const { file, review } = props;
  const { id, path, from, notes } = file;
  const isViewed = review?.viewed.includes(id) ?? false;
  const [[isOpen = !isViewed, setOpen], box] = [useState<boolean>(), useRef<HTMLElement>(null)];
  const comments = review?.comments.filter((one) => one.path === path && one.text.trim()) ?? [];
  const show = (open: boolean | undefined): void => {
    setOpen(open);
    // Or to fold a long file from its middle would skip the files after it.
    requestAnimationFrame(() => box.current?.scrollIntoView({ block: 'nearest' }));
  };
  const onViewed = (): void => {
    review?.setViewed(id, !isViewed);
    show(undefined);
  };
  return (
    <article class="file card" aria-label={printableLine(path)} data-file={id} ref={box}>
      <div class="file-head">
        <button type="button" class="quiet" aria-expanded={isOpen} data-stop onClick={() => show(!isOpen)}>
          <Icon name="fold" />
          <span class="name">{printableLine(from ? `${from} → ${path}` : path)}</span>
        </button>
        {[...notes, comments.length > 0 && count(comments.length, 'comment')].map(
          (note) =>
            note && (
              <span key={note} class="label">
                {note}
              </span>
            ),
        )}
        <Lines {...file} />
        {review && (
          <label class="inline">
            <input type="checkbox" data-key="v" checked={isViewed} onChange={onViewed} />
            Viewed
          </label>
        )}
      </div>
      {isOpen && <Body {...props} />}
    </article>
  );
}

/** A file is drawn again only when its own diff, comments or mark have changed. */
function KeptFileDiff(props: FileProps): VNode {
  const { file, isSplit, review } = props;
  const own = review?.comments.filter(({ path }) => path === file.path) ?? [];
  const stamp = JSON.stringify([
    own,
    own.find(({ id }) => id === review?.editing)?.id,
    review?.viewed.includes(file.id),
  ]);
  return useMemo(() => <FileDiff {...props} />, [file.id, isSplit, stamp]);
}

export function FileDiffs({ files, ...props }: Omit<FileProps, 'file'> & { files: readonly DiffFile[] }): VNode {
  // A file that has become a link is deleted and then made, under one path.
  const keyOf = ({ path, notes }: DiffFile): string => `${notes.includes('deleted')} ${path}`;
  return (
    <div class="files">
      {files.map((file) => (
        <KeptFileDiff key={keyOf(file)} file={file} {...props} />
      ))}
    </div>
  );
}
