/**
 * What travels through the queue. Each lane is one BullMQ flow:
 *
 *   result ← attempt, for each of its attempts ← gate, for each lane that it needs
 *
 * An attempt works, and parks its commit on the remote. BullMQ accepts its outcome only from the worker that holds its
 * lease. The result job then picks the best of those outcomes, and only it pushes branches. A gate stands in for a
 * needed lane's result, since a job can have only one parent. All is checked on arrival, and unknown keys are dropped.
 */

import * as z from 'zod/mini';
import { TOOLSETS } from '../agent/toolsets.js';
import { DEFAULT_BRANCH_PREFIX } from '../git/repository.js';
import { base, busyState, check, commit, diffstat, some, status, text, usage } from '../lane/shapes.js';
import { checkName, isBranchPrefix } from '../worktree/names.js';

const whole = (most: number): z.ZodMiniInt => z.int().check(z.gte(0), z.lte(most));
/** It may become another program's argument. */
const word = text.check(z.regex(/^[^-]/));
const round = text.check(z.regex(/^[0-9a-f]{12}$/));
const name = text.check(
  z.refine((given) => {
    try {
      checkName(given);
      return true;
    } catch {
      return false;
    }
  }),
);

export const PROGRESS = z.object({
  state: busyState,
  activity: some(text),
  usage,
  check: some(check),
  worker: text,
});

const outcome = {
  status,
  ...{ reason: some(text), answer: some(text), session: some(text), worker: some(text) },
  ...{
    base: some(base),
    head: some(commit),
    pushed: some(commit),
    usage,
    duration_ms: z.number(),
    retried: some(z.number()),
    check: some(check),
  },
  /** `check`: its agent or command has finished, and is not to run again. */
  phase: z.catch(some(z.literal('check')), undefined),
  diffstat: some(diffstat),
};
export const OUTCOME = z.object(outcome);

/** `attempts` are best first, and there are none unless the lane has several. */
export const RESULT = z.object({ ...outcome, attempts: z.array(z.object({ ...outcome, name })) });

export const ATTEMPT = z.object({
  version: z.literal(1),
  round,
  name,
  /** The lane that it is an attempt at, or its own name. */
  lane: name,
  base,
  spec: z.object({
    ...{
      prompt: some(text),
      command: some(z.array(text).check(z.minLength(1))),
      agent: text,
      check: z.array(text),
      repository_check: some(z.boolean()),
    },
    ...{
      retries: whole(100),
      timeout_ms: some(whole(2 ** 31 - 1)),
      max_tokens: some(z.number()),
      max_cost: some(z.number()),
      sparse: some(z.array(text)),
    },
    flags: z.object({
      ...{
        model: some(word),
        reasoning: some(word),
        maxTurns: some(whole(1e6)),
        toolsets: some(z.array(z.enum(TOOLSETS))),
      },
      ...{ skills: some(z.array(text)), ignoreRules: some(z.boolean()) },
    }),
  }),
  /** One that had ended before this round has its outcome here, and the others come through gates. */
  needs: z.array(z.object({ name, outcome: some(OUTCOME) })),
  /** How far it got in an earlier round. */
  earlier: some(OUTCOME),
  budget: z.object({ tokens: some(z.number()), cost: some(z.number()), until: some(z.number()), time: some(text) }),
});

export const RESULT_JOB = z.object({
  version: z.literal(1),
  round,
  name,
  base,
  branch_prefix: z._default(text.check(z.refine(isBranchPrefix)), DEFAULT_BRANCH_PREFIX),
  members: z.array(z.object({ name, earlier: some(OUTCOME), isFinished: z.boolean() })).check(z.minLength(1)),
  /** The gates that wait for it. */
  gates: z.array(text),
});

export const GATE = z.object({ version: z.literal(1), need: text });

export type Outcome = z.output<typeof OUTCOME>;
export type Result = z.output<typeof RESULT>;
export type AttemptJob = z.output<typeof ATTEMPT>;
export type ResultJob = z.output<typeof RESULT_JOB>;

export function readJob<T>(schema: z.ZodMiniType<T>, data: unknown): T {
  const parsed = schema.safeParse(data);
  if (parsed.success) return parsed.data;
  const key = parsed.error.issues[0]?.path.join('.');
  throw new Error(
    key === 'version' ? 'another version of hermes queued it' : `the queue holds a bad value for its ${key || 'data'}`,
  );
}

/** Of a lane's result job, or of an attempt's job, which are in different queues. A round is one submission. */
export const jobId = (of: string, lane: string): string => `${of}-${lane}`;
export const gateId = (of: string, attempt: string, need: string): string => `${jobId(of, attempt)}=${need}`;

/** A gate is opened as soon as its need ends. It also looks by itself this often, in case that worker dies first. */
export const GATE_MS = 15_000;
export const KEPT_SECONDS = 30 * 24 * 3600;
