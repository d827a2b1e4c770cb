import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { RepoView } from '../../dashboard/protocol.js';
import { Dialog } from '../parts/dialog.js';
import { ImageButtons, useImages } from '../parts/images.js';
import { Problem } from '../parts/states.js';
import { call } from '../state/connection.js';
import { hrefOf } from '../state/route.js';
import { useStore } from '../state/store.js';
import { useQuery } from '../state/use-query.js';
import { useStored } from '../state/use-stored.js';

export function StartDialog({
  repos,
  chosen,
  onClose,
}: {
  repos: RepoView[];
  chosen?: string;
  onClose(): void;
}): VNode {
  const here = useStore((state) => state.here);
  const [text, setText] = useStored('draft:start', '');
  const [form, setForm] = useState({
    repo: chosen ?? here ?? repos[0]?.root ?? '',
    agent: 'hermes',
    base: '',
    attempts: '1',
    jobs: '4',
  });
  const [isList, setIsList] = useState(false);
  const images = useImages('start');
  const { data: choices } = useQuery('choices', { repo: form.repo });
  const prompts = (isList ? text.split('\n') : [text]).map((one) => one.trim()).filter(Boolean);
  const bound = (
    field: keyof typeof form,
  ): { value: string; onInput(event: { currentTarget: { value: string } }): void } => ({
    value: form[field],
    onInput: ({ currentTarget: { value } }) => setForm((before) => ({ ...before, [field]: value })),
  });
  const run = async (): Promise<void> => {
    const { repo, agent, base, attempts, jobs } = form;
    await call('start', {
      repo,
      prompts: prompts.map((prompt) => [prompt, ...images.markers].join('\n')),
      agent,
      base: base.trim() || undefined,
      attempts: Number(attempts),
      jobs: Number(jobs),
    });
    setText('');
    images.clear();
    location.hash = hrefOf('lanes');
  };
  return (
    <Dialog
      title="New task"
      submit={{
        label: prompts.length > 1 ? `Start ${prompts.length} tasks` : 'Start',
        isDisabled: prompts.length === 0 || images.isBusy,
        run,
      }}
      onClose={onClose}
    >
      <textarea
        aria-label="Task"
        rows={6}
        placeholder="What should the agent do? “Fix issue #123” gives it that issue."
        value={text}
        onPaste={images.onPaste}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <Problem text={images.problem} />
      <div class="spread">
        <label class="inline">
          <input type="checkbox" checked={isList} onChange={() => setIsList(!isList)} />
          Each line is a task of its own
        </label>
        <ImageButtons images={images} />
      </div>
      <div class="fields">
        {repos.length > 1 && (
          <label class="whole">
            Repository
            <select {...bound('repo')}>
              {repos.map(({ root }) => (
                <option key={root} value={root}>
                  {root}
                </option>
              ))}
            </select>
          </label>
        )}
        <label>
          Agent
          <select {...bound('agent')}>
            {(choices?.agents ?? [{ name: 'hermes', problem: null }]).map(({ name, problem }) => (
              <option key={name} value={name} disabled={problem !== null}>
                {problem ? `${name} (${problem})` : name}
              </option>
            ))}
          </select>
        </label>
        <label>
          Base
          <input list="branches" placeholder="trunk" {...bound('base')} />
        </label>
        <label>
          Attempts
          <input type="number" required min={1} max={20} {...bound('attempts')} />
        </label>
        <label>
          At once
          <input type="number" required min={1} max={1000} {...bound('jobs')} />
        </label>
      </div>
      <datalist id="branches">
        {choices?.branches.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </Dialog>
  );
}
