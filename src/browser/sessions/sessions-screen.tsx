import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { count, printableLine } from '../../base/text.js';
import { ago } from '../parts/lane-facts.js';
import { Empty, Pending } from '../parts/states.js';
import { hrefOf } from '../state/route.js';
import { useQuery } from '../state/use-query.js';
import { SessionView } from './session-view.js';

const PAGE = 100;
const LIST_EVERY_MS = 3000;

function Item({
  id,
  title,
  detail,
  chosen,
}: {
  id: string;
  title: string | null;
  detail: string;
  chosen: string | null;
}): VNode {
  return (
    <li>
      <a href={hrefOf('sessions', { id })} data-stop aria-current={id === chosen ? 'page' : undefined}>
        <strong>{printableLine(title ?? id)}</strong>
        <span class="hint">{printableLine(detail)}</span>
      </a>
    </li>
  );
}

function Recent({ chosen }: { chosen: string | null }): VNode {
  const [limit, setLimit] = useState(PAGE);
  const { data: sessions, error } = useQuery('sessions', { limit }, { everyMs: LIST_EVERY_MS });
  if (!sessions) return <Pending error={error} />;
  if (sessions.length === 0)
    return (
      <Empty title="No sessions yet">
        <p>
          Each conversation with the built-in agent is kept here. Start a task, or run <code>hermes</code>.
        </p>
      </Empty>
    );
  return (
    <>
      <ul class="plain">
        {sessions.map(({ id, title, repo, source, message_count, active_at }) => (
          <Item
            key={id}
            id={id}
            title={title}
            chosen={chosen}
            detail={[repo?.split('/').at(-1), source, count(message_count, 'message'), ago(active_at)]
              .filter(Boolean)
              .join(' · ')}
          />
        ))}
      </ul>
      {sessions.length === limit && (
        <button type="button" class="more" onClick={() => setLimit(limit + PAGE)}>
          Show more
        </button>
      )}
    </>
  );
}

function Found({ query, chosen }: { query: string; chosen: string | null }): VNode {
  const { data: hits, error } = useQuery('search', { query });
  if (!hits) return <Pending error={error} text="Searching…" />;
  if (hits.length === 0)
    return (
      <Empty title="Nothing found">
        <p>Every word has to occur in one message, or all of them in a title.</p>
      </Empty>
    );
  const firsts = hits.filter((hit) => hits.find(({ session_id }) => session_id === hit.session_id) === hit);
  return (
    <ul class="plain">
      {firsts.map(({ session_id, title, excerpt }) => (
        <Item key={session_id} id={session_id} title={title} detail={excerpt} chosen={chosen} />
      ))}
    </ul>
  );
}

export function SessionsScreen({ id }: { id: string | null }): VNode {
  const [query, setQuery] = useState('');
  return (
    <div class={id ? 'panes sessions reading' : 'panes sessions'}>
      <h1 class="unseen">Sessions</h1>
      <section class="pane index" aria-label="Sessions">
        <div class="toolbar">
          <input
            type="search"
            aria-label="Search sessions"
            placeholder="Search all that was said"
            data-key="/"
            value={query}
            onInput={(event) => setQuery(event.currentTarget.value)}
          />
        </div>
        <div class="scroll">{query.trim() ? <Found query={query} chosen={id} /> : <Recent chosen={id} />}</div>
      </section>
      {id ? (
        <SessionView key={id} id={id} />
      ) : (
        <div class="pane wide-only padded">
          <Empty title="Choose a session">
            <p>Read it here, and continue it where it worked.</p>
          </Empty>
        </div>
      )}
    </div>
  );
}
