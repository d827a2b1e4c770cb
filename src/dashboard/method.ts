/** One thing that a tab can ask for. Its arguments are checked against a schema, from which the page also gets their type. */

import * as z from 'zod/mini';
import { HermesError } from '../base/errors.js';
import type { WorkspaceOptions } from '../worktree/workspace.js';
import type { Board, BoardOptions } from './board.js';
import type { Jobs } from './jobs.js';

export interface Dashboard {
  board: Board;
  jobs: Jobs;
  common: BoardOptions['common'];
}

export interface TabContext extends Dashboard {
  /** Sends that lane's events under the tag, from its start and as they come, in place of any other lane's. */
  follow(wanted?: { repo: string; name: string; tag: number }): void;
}

export type Method<Args, Result> = (args: Args, context: TabContext) => Promise<Result>;

export const text = z.string().check(z.minLength(1), z.maxLength(4096));
export const whole = z.int().check(z.gte(1));

export function method<Shape extends z.core.$ZodLooseShape, Result>(
  shape: Shape,
  run: (args: z.output<z.ZodMiniObject<Shape>>, context: TabContext) => Result | Promise<Result>,
): Method<z.input<z.ZodMiniObject<Shape>>, Result> {
  const schema = z.object(shape);
  return async (args, context) => {
    const { data, error } = schema.safeParse(args);
    if (data) return run(data, context);
    const keys = new Set(error?.issues.map(({ path }) => String(path[0] ?? 'the arguments')));
    throw new HermesError('usage', `Missing or out of range: ${[...keys].join(', ')}.`);
  };
}

/** The library's options for a repository that is shown. */
export const optionsAt = ({ board, common }: Dashboard, repo: string): WorkspaceOptions => ({
  ...common,
  repo: board.repo(repo).view.root,
});
