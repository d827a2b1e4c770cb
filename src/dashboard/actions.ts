/** What a tab can do. An action on a lane names the version that was shown, and is refused if the lane has changed since. */

import * as z from 'zod/mini';
import { markerFor } from '../agent/images.js';
import { pickAttempt } from '../api/follow-up.js';
import { answerLane, stopLane } from '../api/lanes.js';
import { discardTurn } from '../api/sessions.js';
import { count, firstFew } from '../base/text.js';
import { MAX_LANES } from '../batch/plan.js';
import { resolveHome } from '../config/home.js';
import { refuseIfChanged } from '../lane/version.js';
import { type Dashboard, type Method, method, optionsAt, text, whole } from './method.js';

const prose = z.string().check(z.regex(/\S/));
const lane = { repo: text, name: text, version: text };

type Shown = { repo: string; name: string; version: string };

/** The tabs have each lane's new state before they get the refusal. */
async function refuseUnlessAsShown({ board }: Dashboard, repo: string, shown: [string, string][]): Promise<void> {
  const { watcher } = board.repo(repo);
  await refuseIfChanged(watcher.workspace, shown).catch(async (error: unknown) => {
    await watcher.look(shown.map(([name]) => name));
    throw error;
  });
}

const requireAsShown = (context: Dashboard, { repo, name, version }: Shown): Promise<void> =>
  refuseUnlessAsShown(context, repo, [[name, version]]);

function onLane(
  kind: 'check' | 'undo' | 'publish' | 'dismiss' | 'sync',
  title: string,
  flags: { fix?: boolean; redo?: boolean } = {},
): Method<Shown, void> {
  return method(lane, async (args, context) => {
    const { repo, name } = args;
    await requireAsShown(context, args);
    context.jobs.start(
      { kind, args: { name, ...flags } },
      {
        title: `${title} ${name}`,
        repo,
        lanes: [name],
      },
    );
  });
}

export const ACTIONS = {
  start: method(
    {
      ...{ repo: text, prompts: z.array(prose).check(z.minLength(1), z.maxLength(MAX_LANES)) },
      ...{ agent: z.optional(text), base: z.optional(text), attempts: z.optional(whole), jobs: z.optional(whole) },
    },
    ({ repo, ...args }, { board, jobs }) => {
      const about = {
        title: `Run ${count(args.prompts.length, 'task')}`,
        repo: board.repo(repo).view.root,
        isAwaited: true,
      };
      return jobs.start({ kind: 'start', args }, about).begun;
    },
  ),

  send: method({ ...lane, text: prose }, async (args, context) => {
    const { repo, name, text } = args;
    await requireAsShown(context, args);
    const about = { title: `Follow up ${name}`, repo, lanes: [name], text, isAwaited: true };
    await context.jobs.start({ kind: 'send', args: { name, text } }, about).begun;
  }),

  answer: method({ repo: text, name: text, id: text, answer: prose }, async ({ repo, name, id, answer }, context) => {
    await answerLane(name, answer, { ...optionsAt(context, repo), id });
  }),

  stop: method(lane, async (args, context) => {
    await requireAsShown(context, args);
    await context.jobs.withdrawFrom(args.repo, args.name);
    await stopLane(args.name, optionsAt(context, args.repo));
  }),

  pick: method(lane, async (args, context) => {
    await requireAsShown(context, args);
    await pickAttempt(args.name, optionsAt(context, args.repo));
  }),

  check: onLane('check', 'Check'),
  undo: onLane('undo', 'Undo in'),
  redo: onLane('undo', 'Redo in', { redo: true }),
  sync: onLane('sync', 'Sync'),
  syncAndFix: onLane('sync', 'Sync and fix', { fix: true }),
  publish: onLane('publish', 'Push'),
  dismiss: onLane('dismiss', 'Put away'),

  land: method(
    { repo: text, shown: z.array(z.tuple([text, text])).check(z.minLength(1)), fix: z.optional(z.boolean()) },
    async ({ repo, shown, fix }, context) => {
      await refuseUnlessAsShown(context, repo, shown);
      const lanes = shown.map(([name]) => name);
      context.jobs.start(
        { kind: 'land', args: { shown, fix } },
        { title: `${fix ? 'Hand back' : 'Land'} ${firstFew(lanes, 2)}`, repo, lanes },
      );
    },
  ),

  prune: method({ repo: text, version: text }, ({ repo, version }, { board, jobs }) => {
    const { root, name } = board.repo(repo).view;
    return jobs.start({ kind: 'prune', args: { version } }, { title: `Prune ${name}`, repo: root, isAwaited: true })
      .ended;
  }),

  restore: method({ repo: text, ref: text, name: text }, ({ repo, ref, name }, { board, jobs }) => {
    const about = { title: `Restore ${name}`, repo: board.repo(repo).view.root, isAwaited: true };
    return jobs.start({ kind: 'restore', args: { name: ref } }, about).ended;
  }),

  continue: method({ session: text, text: prose }, async ({ session, text }, { jobs }) => {
    const about = { title: 'Continue a session', session, text, isAwaited: true };
    await jobs.start({ kind: 'continue', args: { session, text } }, about).begun;
  }),

  /** Gives the marker that stands for it in a message. */
  attachImage: method({ name: text, base64: z.string() }, ({ name, base64 }, { common }) =>
    markerFor(resolveHome(common), name, () => Buffer.from(base64, 'base64')),
  ),

  discardTurn: method({ session: text }, ({ session }, { common }) => discardTurn(session, common)),

  answerJob: method({ job: whole, id: text, approved: z.boolean() }, ({ job, ...answer }, { jobs }) =>
    jobs.running(job).answer(answer),
  ),
  interruptJob: method({ job: whole }, ({ job }, { jobs }) => void jobs.interrupt(job)),
  forgetJob: method({ job: whole }, ({ job }, { jobs }) => jobs.forget(job)),
};
