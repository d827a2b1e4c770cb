import { messageOf } from '../../base/errors.js';
import { fileDanger } from './file-rules.js';
import { gitDanger } from './git-rules.js';
import { FOUND_PIDS, type Invocation, optionsOf } from './invocation.js';
import { type Bounds, placeOf } from './places.js';
import { type Effect, effectsOf } from './script.js';

/**
 * Why a shell command needs approval, if it does. It reads the command line and not the programs that it starts, so
 * it catches mistakes and is no sandbox.
 */
export function dangerOf(command: string, bounds: Bounds): string | undefined {
  try {
    for (const effect of effectsOf(command, bounds)) {
      const danger = dangerIn(effect, bounds);
      if (danger) return danger;
    }
    return undefined;
  } catch (error) {
    return `the command could not be checked (${messageOf(error)})`;
  }
}

function dangerIn(effect: Effect, bounds: Bounds): string | undefined {
  switch (effect.type) {
    case 'hidden-script':
      return 'a shell would run code that cannot be read beforehand';
    case 'redirect': {
      const place = placeOf(effect.file, 'writes', bounds);
      return place.kind === 'foreign' ? `a redirection would write to ${place.description}` : undefined;
    }
    case 'run': {
      const { call } = effect;
      return call.name === 'git' ? gitDanger(call, bounds) : (systemDanger(call) ?? fileDanger(call, bounds));
    }
  }
}

function systemDanger({ name, args }: Invocation): string | undefined {
  const { has, operands } = optionsOf(args);
  const killsWidely =
    /^(pkill|killall5?|kill-port|fkill)$/.test(name) ||
    (name === 'fuser' && has('-k', '--kill')) ||
    (name === 'kill' && (args.includes(FOUND_PIDS) || args.slice(1).includes('-1')));
  if (killsWidely) return `\`${name}\` could end other agents' processes (kill yours by the id that $! gave)`;
  if (/^(shutdown|reboot|halt|poweroff|wipefs|mkfs(\.\w+)?)$/.test(name))
    return `\`${name}\` acts on the whole machine`;
  const [group, action = ''] = operands;
  if (/^hermes(-wt)?$/.test(name) && group === 'land' && !has('--dry-run')) return '`hermes land` moves trunk';
  if (
    /^hermes(-wt)?$/.test(name) &&
    (group === 'answer' || group === 'ui' || (group === 'pairing' && action === 'approve'))
  )
    return `\`hermes ${group}\` can approve what an agent asks to run`;
  if (/^hermes(-wt)?$/.test(name) && group === 'plugins' && (/^(enable|update)$/.test(action) || has('--enable')))
    return `\`hermes plugins ${action}\` lets a plugin's code run`;
  if (/^hermes(-wt)?$/.test(name) && group === 'worktree' && /^(prune|remove|rm|unlock)$/.test(action)) {
    return has('--dry-run') ? undefined : `\`hermes worktree ${action}\` acts on other agents' trees`;
  }
  return undefined;
}
