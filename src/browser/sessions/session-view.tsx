import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { printableLine, shortCount } from '../../base/text.js';
import { Composer } from '../parts/composer.js';
import { Conversation } from '../parts/conversation.js';
import { type Entry, withMessages } from '../parts/entries.js';
import { ago, firstLine } from '../parts/lane-facts.js';
import { LaneQuestion, QuestionForm } from '../parts/question.js';
import { Pending } from '../parts/states.js';
import { act, call, type Result } from '../state/connection.js';
import { hrefOf, laneHref } from '../state/route.js';
import { useStore } from '../state/store.js';

const POLL_MS = 600;

interface Read {
  session?: Result<'session'>;
  entries: Entry[];
  error?: string;
}

/** The database tells nobody of a change, so it is asked for what is new. */
function useSession(id: string): Read {
  const [read, setRead] = useState<Read>({ entries: [] });
  useEffect(() => {
    let [from, entries, timer, isShown] = [0, [] as Entry[], 0, true];
    const poll = async (): Promise<void> => {
      try {
        const session = await call('session', { id, from });
        from += session.messages.length;
        if (session.messages.length > 0) entries = withMessages(entries, session.messages);
        setRead({ session, entries });
      } catch (error) {
        setRead((before) => ({ ...before, error: (error as Error).message }));
      }
      if (isShown) timer = window.setTimeout(poll, POLL_MS);
    };
    void poll();
    return () => {
      isShown = false;
      clearTimeout(timer);
    };
  }, [id]);
  return read;
}

export function SessionView({ id }: { id: string }): VNode {
  const { session, entries, error } = useSession(id);
  const lane = useStore(({ lanes }) =>
    [...lanes.values()].find((one) => one.repo === session?.repo && one.session_id === session.thread),
  );
  const asking = useStore(({ jobs }) => jobs.find((job) => job.session === id && job.question));
  if (!session)
    return (
      <div class="pane padded">
        <Pending error={error} />
      </div>
    );
  const { title, source, model, total_tokens, active_at, cwd, open_turns, newest } = session;
  // Work for a lane is also committed and checked. Any other session just takes a turn, where it worked before.
  const target = lane && /^(batch|attempt|task)$/.test(lane.kind ?? '') ? lane : undefined;
  const send = (text: string): Promise<void> =>
    target
      ? call('send', { repo: target.repo, name: target.name, version: target.version, text })
      : call('continue', { session: id, text });
  const question = asking?.question;
  return (
    <div class="pane talk">
      <div class="lane-head">
        <div class="about">
          <h2>{printableLine(title ?? id)}</h2>
          <div class="facts">
            <a class="narrow-only" href={hrefOf('sessions')}>
              All sessions
            </a>
            <span>{source}</span>
            <span>{model}</span>
            <span>{shortCount(total_tokens)} tokens</span>
            <span>{ago(active_at)}</span>
            {lane && <a href={laneHref(lane)}>Its lane</a>}
          </div>
        </div>
      </div>
      <Conversation entries={entries}>
        {newest !== session.id && (
          <p class="note">
            It was summarised here, and <a href={hrefOf('sessions', { id: newest })}>goes on in a new part</a>.
          </p>
        )}
        {lane?.question ? (
          <LaneQuestion lane={lane} />
        ) : (
          question && (
            <QuestionForm
              key={question.id}
              question={question}
              onAnswer={(answer) => act('answerJob', { job: asking.id, id: question.id, approved: answer === 'yes' })}
            />
          )
        )}
        {open_turns.map(({ id: turn, status, prompt }) =>
          status === 'unknown' ? (
            <div key={turn} class="question">
              <p>
                The process that ran this prompt died, and later ones wait behind it: {printableLine(firstLine(prompt))}
              </p>
              <div class="buttons">
                <button type="button" onClick={() => act('discardTurn', { session: id })}>
                  Give that turn up
                </button>
              </div>
            </div>
          ) : (
            <p key={turn} class="doing">
              <span class="dot busy" />
              {status === 'running' ? 'working' : `queued: ${printableLine(firstLine(prompt))}`}
            </p>
          ),
        )}
      </Conversation>
      <Composer
        id={session.thread}
        label="Continue this session"
        hint={`It works in ${printableLine(cwd)}`}
        send={send}
      />
    </div>
  );
}
