/** The limits on what a lane, or a whole run, may spend. */
import { isUnpriced, type Usage } from '../agent/messages.js';
import { dollars } from '../base/text.js';

/** Why a lane was ended early, other than by a person. */
export class OverBudget extends Error {
  readonly status: 'timed-out' | 'failed';

  constructor(status: OverBudget['status'], message: string) {
    super(message);
    this.status = status;
  }
}

/** `cost` is in dollars. */
export type Spending = Record<'tokens' | 'cost', number>;

export const spendingOf = ({ total_tokens, cost_usd }: Usage): Spending => ({
  tokens: total_tokens,
  cost: cost_usd ?? 0,
});

/** `own` is the usage of the lane that asks. To go on at an unknown price would make a limit on cost an empty promise. */
export function keepWithin(
  who: 'it' | 'the run',
  { tokens, cost }: Partial<Spending>,
  spent: Spending,
  own: Usage,
): void {
  if (tokens && spent.tokens >= tokens) throw new OverBudget('failed', `${who} spent its ${tokens} tokens`);
  if (cost && spent.cost >= cost) throw new OverBudget('failed', `${who} spent its ${dollars(cost)}`);
  if (cost && isUnpriced(own))
    throw new OverBudget(
      'failed',
      `its cost is unknown, so ${who} cannot keep to ${dollars(cost)}; set model.input_price and model.output_price`,
    );
}
