import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { printable } from '../../base/text.js';
import type { LaneView } from '../../dashboard/protocol.js';
import type { Question } from '../../lane/record.js';
import { act } from '../state/connection.js';

/** A question that has just appeared under the pointer must not take a click that was meant for something else. */
const SETTLE_MS = 400;

export function QuestionForm({
  question,
  onAnswer,
}: {
  question: Question;
  onAnswer(text: string): Promise<boolean>;
}): VNode {
  const { kind, text, reason, choices } = question;
  const [[typed, setTyped], [isOff, setOff]] = [useState(''), useState(true)];
  useEffect(() => {
    const timer = setTimeout(() => setOff(false), SETTLE_MS);
    return () => clearTimeout(timer);
  }, []);
  const answer = (given: string): void => {
    setOff(true);
    void onAnswer(given).then(setOff);
  };
  if (kind === 'approval')
    return (
      <fieldset class="question" aria-label="Approval" disabled={isOff}>
        <p>It wants to run this, which needs approval: {printable(reason ?? '')}</p>
        <pre>{printable(text)}</pre>
        <div class="buttons">
          <button type="button" class="primary" onClick={() => answer('yes')}>
            Allow
          </button>
          <button type="button" onClick={() => answer('no')}>
            Deny
          </button>
        </div>
      </fieldset>
    );
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    if (typed.trim()) answer(typed);
  };
  return (
    <fieldset class="question" aria-label="Question" disabled={isOff}>
      <p>{printable(text)}</p>
      <form class="buttons" onSubmit={onSubmit}>
        {choices.map((choice) => (
          <button key={choice} type="button" onClick={() => answer(choice)}>
            {printable(choice)}
          </button>
        ))}
        <input
          aria-label="Your answer"
          placeholder={choices.length > 0 ? 'Or your own answer' : 'Your answer'}
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <button type="submit" class="primary">
          Answer
        </button>
      </form>
    </fieldset>
  );
}

export function LaneQuestion({ lane: { repo, name, question, state } }: { lane: LaneView }): VNode | null {
  if (!question)
    return state === 'waiting-for-approval' ? (
      <p class="question">This agent asks in its own terminal, so answer it there.</p>
    ) : null;
  const { id } = question;
  return <QuestionForm key={id} question={question} onAnswer={(answer) => act('answer', { repo, name, id, answer })} />;
}
