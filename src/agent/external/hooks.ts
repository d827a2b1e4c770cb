/**
 * How an interactive Claude Code or Codex is made to say what it is doing: the flags that add a hook of ours to the
 * user's own for one run, and what each call of that hook means.
 */
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { subjectOfCall } from './transcript.js';

export interface Report {
  state: 'working' | 'waiting-for-approval' | 'done';
  activity: string;
}

const COMMON_EVENTS = ['UserPromptSubmit', 'PreToolUse', 'PermissionRequest', 'PostToolUse', 'Stop'];
const TIMEOUT_S = 10;

/** A plugin, since a second `--settings` would replace the first. */
function claudeFlags(command: string, scratch: string): string[] {
  const events = [...COMMON_EVENTS, 'SessionStart', 'PostToolUseFailure', 'StopFailure', 'Notification'];
  const groups = [{ hooks: [{ type: 'command', command, timeout: TIMEOUT_S }] }];
  const files = {
    '.claude-plugin/plugin.json': { name: 'hermes-status', description: 'Tells `hermes status` what Claude is doing.' },
    'hooks/hooks.json': { hooks: Object.fromEntries(events.map((event) => [event, groups])) },
  };
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(scratch, name)), { recursive: true });
    fs.writeFileSync(path.join(scratch, name), JSON.stringify(content));
  }
  return [`--plugin-dir=${scratch}`];
}

/**
 * Codex runs a hook only if a hash of it is marked as trusted, which flags may do for one run. These vouch for our own
 * hooks and no others. Should Codex come to hash them differently, it asks the user to review them.
 */
function codexFlags(command: string): string[] {
  const hooks = [...COMMON_EVENTS, 'Interrupt'].map((event) => {
    const label = event.replace(/\B[A-Z]/g, '_$&').toLowerCase();
    // It allows no more for an interruption.
    const timeout = event === 'Interrupt' ? 3 : TIMEOUT_S;
    const sorted = { event_name: label, hooks: [{ async: false, command, timeout, type: 'command' }] };
    const hash = createHash('sha256').update(JSON.stringify(sorted)).digest('hex');
    return {
      setting: `hooks.${event}=[{hooks=[{type="command",command=${JSON.stringify(command)},timeout=${timeout}}]}]`,
      trust: `"/<session-flags>/config.toml:${label}:0:0"={trusted_hash="sha256:${hash}"}`,
    };
  });
  const state = `hooks.state={${hooks.map(({ trust }) => trust).join(',')}}`;
  return [...hooks.map(({ setting }) => setting), state].flatMap((setting) => ['-c', setting]);
}

/** The flags that make each run a shell command as its hook. Files that they need go in `scratch`. */
export const HOOK_FLAGS = { claude: claudeFlags, codex: codexFlags };

const DONE: Report = { state: 'done', activity: 'waiting for your next prompt' };
const QUESTION: Report = { state: 'waiting-for-approval', activity: 'it has a question for you' };

/** `undefined` if the call says nothing new. */
export function readHookCall(call: Record<string, unknown>): Report | undefined {
  const subject = subjectOfCall(call.tool_name, call.tool_input);
  const isQuestion = call.tool_name === 'AskUserQuestion' || call.tool_name === 'request_user_input';
  switch (call.hook_event_name) {
    case 'SessionStart':
      return call.source === 'compact' ? undefined : { state: 'done', activity: 'waiting for your prompt' };
    case 'UserPromptSubmit':
    case 'PostToolUse':
    case 'PostToolUseFailure':
      return { state: 'working', activity: 'asking the model' };
    case 'PreToolUse':
      return isQuestion ? QUESTION : { state: 'working', activity: subject };
    case 'PermissionRequest':
      return isQuestion ? QUESTION : { state: 'waiting-for-approval', activity: subject };
    case 'Notification':
      if (call.notification_type === 'elicitation_dialog') return QUESTION;
      return call.notification_type === 'idle_prompt' ? DONE : undefined;
    case 'Stop':
    case 'StopFailure':
    case 'Interrupt':
      return DONE;
    default:
      return undefined;
  }
}
