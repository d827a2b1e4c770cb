/** What a lane's record says about following its pull request. */
import type { Following, LaneRecord } from './record.js';

/** An account that comments on every push would otherwise keep an agent going for ever. */
export const MOST_IN_ALL = 20;

/** Why a lane that has had them all needs a person. */
export const AT_ROUND_LIMIT = `it has had ${MOST_IN_ALL} rounds, which is the limit`;

export const followingOf = ({ following }: LaneRecord): Following => following ?? { handled: [], rounds: 0 };

interface Followed {
  type: 'followed';
  following: Following;
}

/** The event that changes a part of it. */
export const followingChanged = (record: LaneRecord, change: Partial<Following>): Followed => ({
  type: 'followed',
  following: { ...followingOf(record), ...change },
});

/** The event that forgets all of it but what is given. */
export const followingReset = (kept: Partial<Following> = {}): Followed => ({
  type: 'followed',
  following: { handled: [], rounds: 0, ...kept },
});
