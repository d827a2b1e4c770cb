/**
 * The shapes of what is stored about a lane, and of what travels through the queue. Whatever is read back is checked
 * against these. Import only their types where nothing is read, since the validator takes time to load.
 */
import * as z from 'zod/mini';
import type { AgentEvent } from '../agent/events.js';
import type { AgentFlags } from '../agent/flags.js';

export const text = z.string();
export const some = <T extends z.ZodMiniType>(schema: T): z.ZodMiniOptional<T> => z.optional(schema);
export const commit = text.check(z.regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/));
const [number, flag, texts] = [z.number(), z.boolean(), z.array(text)];

export const base = z.object({
  ref: text,
  commit,
  source: z.enum(['fetched', 'fresh', 'cached', 'landed', 'head', 'given', 'branch', 'pull-request']),
  description: text,
});
export const usage = z.object({
  input_tokens: number,
  output_tokens: number,
  total_tokens: number,
  cached_tokens: z._default(number, 0),
  cost_usd: z._default(z.nullable(number), null),
});
/** `command` is the one that failed, or else the last. `output` is the end of what that printed. */
export const check = z.object({ command: text, passed: flag, exit_code: z.nullable(number), output: text });
export const diffstat = z.object({ files: number, added: number, deleted: number });
export const status = z.enum(['passed', 'failed', 'unchanged', 'timed-out', 'cancelled', 'skipped']);
export const busyState = z.enum(['queued', 'working', 'waiting-for-approval', 'checking']);

/** One lane of a run, with every default filled in. */
const spec = z.object({
  /** As the file has it. A name that was made up may get a number to tell it from an older lane's. */
  key: text,
  named: flag,
  prompt: some(text),
  /** The issue that it is for, which its prompt names too. */
  issue: some(number),
  command: some(texts),
  agent: text,
  flags: z.custom<Omit<AgentFlags, 'apiKey'>>((value) => value instanceof Object),
  /** The keys of other lanes. */
  needs: texts,
  check: texts,
  /** It names no check, so the repository's applies. */
  repository_check: some(flag),
  retries: number,
  attempts: number,
  timeout_ms: some(number),
  max_tokens: some(number),
  max_cost: some(number),
  sparse: some(texts),
});

/** Where a lane was sent. It holds no password, and `remote` is the git remote that code moves through. */
const queue = z.object({
  ...{ url: text, name: text, remote: text, round: text },
  /** How many parts of its log have been copied. */
  logged: number,
  /** The run's total time, and when that is up. */
  ...{ time: some(text), until: some(number) },
  /** It has ended there, so any further work on it is done here. */
  is_back: some(flag),
  /** Its branch here could not be moved to its result, and is still to be. */
  is_behind: some(flag),
});

/** `remote` is where its `branch` is: a remote's name, or a fork's URL. */
const pull = z.object({
  ...{ number, url: text, base: text, remote: text, branch: text },
  /** The lane whose branch is its base. */
  stacked_on: some(text),
  /** The agent's answer when it was opened. */
  account: some(text),
  /** The last commit that somebody else pushed. */
  theirs: some(commit),
  /** Somebody else opened it, so its text and its history are not ours to change. */
  is_adopted: some(flag),
});

/** How far `pr follow` has got with it. */
const following = z.object({
  /** The comments, failed checks and conflicts that have been acted on. */
  handled: texts,
  /** Those that have failed, or after which CI did. */
  rounds: number,
  /** All of them, since a person last pushed or ran `hermes pr`. */
  total: some(number),
  /** One that has begun. `from` was pushed then, and it has an `answer` once only the push and the replies are left. */
  round: some(z.object({ id: text, from: some(commit), keys: texts, threads: texts, is_ci: flag, answer: some(text) })),
  /** The head at which the last round left the lane. Any other that is not pushed is a person's. */
  left_at: some(commit),
  /** The pull request that it was stacked on has been merged. */
  needs_sync: some(flag),
  /** Why it needs a person. */
  stuck: some(text),
  ended: some(z.enum(['merged', 'closed', 'issue-closed'])),
});

/** What its agent waits to be told. The `text` of an approval is the command, and `reason` says why that needs one. */
const question = z.object({
  id: text,
  kind: z.enum(['approval', 'question']),
  text,
  reason: some(text),
  choices: texts,
});

/** What a lane's events add up to. Times are Unix milliseconds. */
export const RECORD = z.object({
  version: z.literal(1),
  name: text,
  /** `batch` and its `attempt`s are from `hermes run`, and a `job` works in a named tree. A `task` is any other prompt. */
  kind: z.enum(['batch', 'attempt', 'task', 'session', 'subagent', 'background', 'command', 'job']),
  created_at: number,
  ended_at: some(number),
  state: z.enum([...busyState.options, 'done', 'failed', 'cancelled', 'skipped', 'landed']),
  status: some(status),
  reason: some(text),
  activity: some(text),
  question: some(question),
  /** The start of what it was first told. */
  task: some(text),
  /** How far it got. */
  phase: some(z.enum(['setup', 'adopted', 'agent', 'check'])),
  retried: some(number),
  usage,
  /** Dollars, for those of its replies that had a price, and whether its last had none. */
  known_cost: some(number),
  is_unpriced: some(flag),
  duration_ms: number,

  /** For a best-of-N lane, these are its best attempt's. */
  tree: text,
  tree_id: some(text),
  branch: text,
  /** What its tree started from: the run's base, or the results of its needs. */
  base: some(base),
  head: some(commit),
  diffstat: some(diffstat),
  /** One that passed is always of `head`. */
  check: some(check),
  answer: some(text),
  /** What was in its tree after its commit and its check, and so is not its work: each path with its change time. */
  leftovers: some(z.record(text, number)),
  /** A check has begun, and what that wrote is not yet among the leftovers. */
  is_unlisted: some(flag),
  /** Uncommitted work that was in its tree during its last check, which therefore says nothing of its head. */
  checked_with: some(texts),
  /** When `land --fix` began a merge in its tree that is not finished, by the clock of its files. */
  merged_at: some(number),
  /** Paths in its tree that were ignored, or submodules, until `land --fix` merged trunk in. They are never committed. */
  kept_out: some(texts),

  /** The process that works on it, and the tokens that mark what that has started. */
  owner: some(text),
  markers: some(texts),
  /** The thread of its session, and whether that takes messages just now. */
  session: some(text),
  steerable: some(flag),
  /** For a lane with no `spec`, if it is not the built-in one. */
  agent: some(text),
  /** What another agent calls its conversation, so that it can resume that. */
  agent_session: some(text),
  /** The last running totals that it gave for that conversation. */
  agent_totals: some(usage),

  /** `flags` are those that it has to be resumed with, to land as it did. */
  run: some(z.object({ id: text, base, position: number, flags: some(text) })),
  spec: some(spec),
  /** The names of other lanes. */
  needs: texts,
  /** A best-of-N lane's attempts, best first. */
  attempts: some(texts),
  /** Why its last landing blamed it, until it is worked on again. */
  set_aside: some(text),
  /** The check that failed then. */
  landing_check: some(check),
  /** A person has no more use for it, until it is worked on again. */
  is_dismissed: some(flag),
  archive: some(text),
  pushed: some(commit),
  /** The URL of `pull`, which is all that the first release kept. */
  pull_request: some(text),
  pull: some(pull),
  following: some(following),
  /** Those of its repository that its first prompt mentioned. */
  issues: some(z.array(z.object({ number, title: text, closes: flag }))),

  queue: some(queue),
  /** The worker that has it, or had it last. */
  worker: some(text),
  /** On a worker: the queue and the result job that it was run for, until its tree has been reclaimed. */
  served: some(z.object({ queue: text, result: text, isDelivered: some(flag), tries: some(number) })),
});

/** A record, and how much of its log it sums up. The first release wrote records and no such log. */
export const SUMMARY = z.extend(RECORD, { log_bytes: some(number) });

type Field = keyof typeof RECORD.shape;

/** An event that carries these fields of the record, and `more`. */
function event<const T extends string, K extends Field = never, M extends z.core.$ZodLooseShape = object>(
  type: T,
  fields: readonly K[] = [],
  more?: M,
): z.ZodMiniObject<{ type: z.ZodMiniLiteral<T> } & Pick<typeof RECORD.shape, K> & M> {
  const shape = Object.fromEntries(fields.map((field) => [field, RECORD.shape[field]]));
  return z.object({ type: z.literal(type), ...shape, ...more }) as ReturnType<typeof event<T, K, M>>;
}

const RESULT = ['base', 'head', 'diffstat', 'check', 'answer', 'session', 'usage', 'duration_ms'] as const;

/** `applyEvent` says what each one means for the record. */
export const EVENT = z.discriminatedUnion('type', [
  event('began', [], { record: RECORD }),
  event('queued', ['owner', 'spec', 'needs', 'run', 'queue']),
  event('started', ['owner', 'markers', 'base', 'tree_id']),
  event('opened', ['branch', 'tree_id'], { marker: some(text) }),
  event('turn-started'),
  event('session-opened', ['session']),
  event('agent-session-opened', ['agent_session', 'agent_totals']),
  event('agent-totals-reported', ['agent_totals']),
  event('agent-reported', ['state', 'activity', 'owner']),
  event('told', [], { text }),
  event('printed', [], { text }),
  event('acted', [], { action: z.custom<AgentEvent>((value) => value instanceof Object) }),
  /** The next piece of a reply. An `acted` with the whole message follows. */
  event('drafted', [], { text }),
  event('doing', [], { text }),
  event('spent', ['usage']),
  event('approval', ['question'], { is_pending: flag, text: some(text) }),
  event('answered', [], { text, is_logged: some(flag) }),
  event('committed', ['head', 'diffstat']),
  event('check-started', ['checked_with']),
  event('described', ['task']),
  event('base-moved', ['base']),
  event('check-dropped'),
  event('checked', ['check']),
  event('leftovers-listed', ['leftovers']),
  event('retried'),
  event('taken-back', ['branch', 'owner']),
  event('merging', ['merged_at', 'kept_out']),
  event('attempts-ranked', [
    ...RESULT,
    'tree',
    'tree_id',
    'branch',
    'attempts',
    'leftovers',
    'agent_session',
    'agent_totals',
    'issues',
  ]),
  event('ended', ['reason'], { status, took_ms: some(number), is_quiet: some(flag) }),
  event('branch-moved', ['head', 'diffstat', 'pushed']),
  event('outdated'),
  event('archived', ['archive']),
  event('published', ['pushed', 'pull_request', 'pull']),
  event('followed', ['following']),
  event('issues-read', ['issues']),
  event('set-aside', ['set_aside', 'landing_check']),
  event('dismissed'),
  event('landed', ['head']),
  event('queue-changed', ['queue', 'owner']),
  event('worker-reported', ['state', 'activity', 'usage', 'check', 'worker', 'phase']),
  event('worker-returned', [...RESULT, 'tree', 'branch', 'attempts', 'pushed', 'retried', 'phase', 'worker', 'queue']),
  event('undelivered', ['head', 'diffstat', 'check', 'phase']),
  event('served', ['served']),
]);

export const LINE = z.intersection(z.object({ at: number }), EVENT);
