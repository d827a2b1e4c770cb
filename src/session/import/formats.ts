/** What each line of another tool's session file means. Neither format is specified, so unknown lines are passed over. */
import os from 'node:os';
import path from 'node:path';
import { isRecord } from '../../agent/messages.js';
import { blocksIn, type Entry, type ForeignTranscript, plainText, textIn } from './transcript.js';

interface Format {
  folder(): string;
  read(entry: Entry, into: ForeignTranscript): void;
}

const claude: Format = {
  folder: () => path.join(process.env.CLAUDE_CONFIG_DIR || path.join(os.homedir(), '.claude'), 'projects'),
  read(entry, into) {
    // A subagent's lines, and those that the tool adds for its model, are not the conversation.
    if (entry.isSidechain || entry.isMeta) return;
    into.title = textIn(entry.customTitle) ?? into.title ?? textIn(entry.aiTitle) ?? textIn(entry.summary);
    const { message } = entry;
    if (!isRecord(message) || (entry.type !== 'user' && entry.type !== 'assistant')) return;
    // A resumed session's file may start with lines of the one that it came from.
    into.id = textIn(entry.sessionId) ?? into.id;
    into.cwd ??= textIn(entry.cwd);
    into.branch ??= textIn(entry.gitBranch);
    into.model ??= textIn(message.model);
    const blocks = blocksIn(message.content);
    for (const block of blocks) {
      if (block.type === 'tool_result') into.result(block.tool_use_id, plainText(block.content));
      else if (block.type === 'tool_use') into.call(block.id, block.name, block.input);
      else if (block.type === 'thinking') into.said('reasoning', textIn(block.thinking) ?? '');
    }
    if (entry.type === 'assistant') into.said('content', plainText(blocks));
    else if (!/^<(local-)?command-/.test(plainText(blocks))) into.user(plainText(blocks));
  },
};

const CODEX_CONTEXT = /^(<(environment_context|user_instructions|turn_aborted)>|# AGENTS\.md instructions)/;

const codex: Format = {
  folder: () => path.join(process.env.CODEX_HOME || path.join(os.homedir(), '.codex'), 'sessions'),
  read(entry, into) {
    // Early versions wrote the items bare, after one line with the session's id.
    const item = isRecord(entry.payload) ? entry.payload : entry;
    if (entry.type === 'session_meta' || entry.type === undefined) {
      into.id ??= textIn(item.id);
      into.cwd ??= textIn(item.cwd);
      into.branch ??= isRecord(item.git) ? textIn(item.git.branch) : undefined;
    } else if (entry.type === 'turn_context') into.model ??= textIn(item.model);
    if (item !== entry && entry.type !== 'response_item') return;
    const type = String(item.type);
    if (type === 'message' && item.role === 'assistant') into.said('content', plainText(item.content));
    else if (type === 'message' && item.role === 'user') {
      into.user(plainText(blocksIn(item.content).filter(({ text }) => !CODEX_CONTEXT.test(String(text).trimStart()))));
    } else if (type === 'reasoning') into.said('reasoning', plainText(item.summary));
    else if (type.endsWith('_call')) {
      into.call(item.call_id, item.name ?? type, item.arguments ?? item.action ?? { input: item.input });
    } else if (type.endsWith('_call_output')) {
      into.result(item.call_id, plainText(isRecord(item.output) ? item.output.content : item.output));
    }
  },
};

export const FORMATS = { claude, codex };
export type ImportSource = keyof typeof FORMATS;
