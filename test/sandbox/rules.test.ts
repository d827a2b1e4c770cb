// The rules of confinement, with nothing run under them.
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { judgeRefs, withChanges } from '../../src/sandbox/ref-rules.ts';
import { inSeatbelt } from '../../src/sandbox/seatbelt.ts';
import { addTree, adminDir, makeRepo } from '../fixtures/repos/git.ts';

test('whatever a lane does to its refs, only its own branches and new ones change, and no value is overwritten unseen', () => {
  const names = ['main', 'own', 'sibling', 'new'].flatMap((name) =>
    ['heads', 'remotes/origin', 'tags'].map((kind) => `refs/${kind}/${name}`),
  );
  const values = fc
    .dictionary(fc.constantFrom(...names), fc.constantFrom('a', 'b', 'c'))
    .map((all) => new Map(Object.entries(all)));
  fc.assert(
    fc.property(values, values, values, (base, copy, real) => {
      const sides = {
        base,
        copy,
        real,
        own: new Set(['refs/heads/own']),
        head: 'refs/heads/own',
        trunk: 'refs/heads/main',
      };
      const after = withChanges(real, judgeRefs(sides).published);
      for (const ref of names.filter((one) => after.get(one) !== real.get(one))) {
        expect([real.get(ref), after.get(ref)]).toEqual([base.get(ref), copy.get(ref)]);
        expect(ref).toMatch(
          real.has(ref) ? /^refs\/(heads|remotes\/origin)\/own$/ : /^refs\/(heads\/(?!main)|remotes\/origin\/own)/,
        );
      }
      if (real.has(sides.head)) expect(after.has(sides.head)).toBe(true);
      if (copy.has(sides.head) && base.get(sides.head) === real.get(sides.head))
        expect(after.get(sides.head)).toBe(copy.get(sides.head));
    }),
    { seed: 18, numRuns: 1000 },
  );
});

test('the Seatbelt profile, read by its rule that the last match decides, opens the tree and its branch alone', () => {
  const repo = makeRepo();
  const [tree, commonDir] = [addTree(repo, 'it"s)'), join(repo, '.git')];
  const place = { path: tree, adminDir: adminDir(tree), workspace: { repo: { commonDir } } };
  const words = inSeatbelt({ place, closed: [repo], hidden: ['/home/.env'], hasNetwork: true, opened: [] });
  const params = Object.fromEntries(words.filter((word) => /^P\d+=/.test(word)).map((word) => word.split('=')));
  const rules = [...words.at(-1).matchAll(/^\((allow|deny) .*file-write\* \((\w+) \(param "(\w+)"\)\)\)$/gm)];
  const mayWrite = (file) =>
    rules.findLast(
      ([, , kind, name]) => file === params[name] || (kind === 'subpath' && file.startsWith(`${params[name]}/`)),
    )?.[1] !== 'deny';
  const inGit = (...names) => names.map((name) => join(commonDir, name));
  const open = [
    `${tree}/a`,
    `${place.adminDir}/index`,
    '/tmp/cache',
    ...inGit('objects/ab/c', 'refs/heads/hermes/it"s).lock'),
  ];
  const closed = [
    `${repo}/a`,
    `${tree}/.git`,
    '/home/.env',
    ...inGit('config', 'packed-refs', 'refs/stash', 'refs/heads/main', 'refs/heads/hermes/other'),
  ];
  expect([...open, ...closed].filter(mayWrite)).toEqual(open);
  expect(words.at(-1)).not.toContain(repo);
});
