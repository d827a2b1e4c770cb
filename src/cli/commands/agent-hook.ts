/** The hidden command that a hosted Claude Code or Codex runs as its hook, with the event as JSON on stdin. */
import { text } from 'node:stream/consumers';
import { parseObject } from '../../agent/messages.js';
import { recordHookCall } from '../../drivers/hosted-agent.js';

export async function agentHook(): Promise<void> {
  await recordHookCall(parseObject(await text(process.stdin)) ?? {}, process.env);
}
