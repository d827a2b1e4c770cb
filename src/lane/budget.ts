/** The limits on what a lane, or a whole run, may spend. */

import { dollars } from '../base/text.js';
import type { LaneRecord } from './record.js';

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

export type Spender = Pick<LaneRecord, 'usage' | 'known_cost' | 'is_unpriced'>;

export const spendingOf = ({ usage, known_cost }: Spender): Spending => ({
  tokens: usage.total_tokens,
  cost: usage.cost_usd ?? known_cost ?? 0,
});

/** `own` is the lane that asks. To go on at an unknown price would make a limit on cost an empty promise. */
export function keepWithin(
  who: 'it' | 'the run',
  { tokens, cost }: Partial<Spending>,
  spent: Spending,
  own: Spender,
): void {
  if (tokens && spent.tokens >= tokens) throw new OverBudget('failed', `${who} spent its ${tokens} tokens`);
  if (cost && spent.cost >= cost) throw new OverBudget('failed', `${who} spent its ${dollars(cost)}`);
  if (cost && own.is_unpriced)
    throw new OverBudget(
      'failed',
      `its cost is unknown, so ${who} cannot keep to ${dollars(cost)}; ${own.usage.total_tokens > 0 ? 'set model.input_price and model.output_price, which are the prices of model.default' : 'its server reports no tokens'}`,
    );
}
