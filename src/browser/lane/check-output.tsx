import type { VNode } from 'preact';
import { printable } from '../../base/text.js';
import type { CheckResult } from '../../lane/record.js';
import { Output } from '../parts/conversation.js';
import { CHECK, type Entry } from '../parts/entries.js';
import { Icon } from '../parts/icon.js';
import { Empty } from '../parts/states.js';

function CheckCard({ title, check }: { title: string; check: CheckResult }): VNode {
  const { command, passed, exit_code, output } = check;
  return (
    <section class="card check-card" aria-label={title}>
      <p class={passed ? 'good' : 'bad'}>
        <Icon name={passed ? 'passed' : 'failed'} />
        {title} {passed ? 'passed' : `failed${exit_code === null ? '' : `, with exit code ${exit_code}`}`}
      </p>
      <Output text={`$ ${printable(command)}\n${output}`} />
    </section>
  );
}

export function CheckOutput({
  own,
  landing,
  entries,
}: {
  own?: CheckResult | null;
  landing?: CheckResult | null;
  entries: readonly Entry[];
}): VNode {
  const running = entries.findLast((one) => one.kind === 'step' && one.id === CHECK && one.state === 'running');
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which has to work by keyboard too.
    <section class="scroll padded stack" aria-label="Check" tabIndex={0}>
      {running?.kind === 'step' && (
        <div class="card check-card">
          <p>
            <span class="dot busy" />
            Its check is running
          </p>
          <Output text={running.output} />
        </div>
      )}
      {landing && <CheckCard title="Together with trunk, the check" check={landing} />}
      {own && !running && <CheckCard title="Its own check" check={own} />}
      {!own && !landing && !running && (
        <Empty title="No check has run on this work">
          <p>
            Press Check to run it. If the repository has none, <code>hermes init</code> finds one.
          </p>
        </Empty>
      )}
    </section>
  );
}
