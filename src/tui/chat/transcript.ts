/** Turns what the gateway tells of a turn into rows. A line is printed once it is whole. */
import type { AgentEvent, Delta } from '../../agent/events.js';
import { isNote } from '../../agent/history.js';
import type { AssistantMessage } from '../../agent/messages.js';
import { duration, elapsed, printable, printableLine } from '../../base/text.js';
import type { DisplaySettings } from '../../config/feature-settings.js';
import type { GatewayEvent } from '../../gateway/protocol.js';
import { paint, type Style } from '../../print/output.js';
import type { TurnOutcome } from '../../session/turns.js';
import {
  answerHeading,
  doing,
  excerpt,
  led,
  panelEdge,
  promptRows,
  prose,
  summaryRow,
  type ToolEnd,
  toolRows,
} from './rows.js';

/** Which tool calls get a row: only failed ones, each that differs from the last, all, or all with their output. */
export const VERBOSITIES = ['off', 'new', 'all', 'verbose'] as const;
export type Verbosity = (typeof VERBOSITIES)[number];

export class Transcript {
  verbosity: Verbosity;
  activity = 'Working';
  /** Of the model's last reply. */
  pace: { ms: number; tokens: number } | undefined;
  #askedAt = Date.now();
  /** Prompts that the terminal has shown as they were typed. */
  readonly echoed = new Set<string>();
  readonly #print: (lines: string[]) => void;
  readonly #display: DisplaySettings;
  #since = Date.now();
  #tools: ToolEnd[] = [];
  #isInTool = false;
  /** A turn's first message is its prompt, which has its row already. */
  #hasBegun = true;
  #streamed = { text: '', reasoning: '' };
  #block: { kind: Delta['kind']; since: number; line: string; style(line: string): string } | undefined;

  constructor(print: (lines: string[]) => void, display: DisplaySettings) {
    [this.#print, this.#display] = [print, display];
    this.verbosity = VERBOSITIES.find((one) => one === display.toolProgress) ?? 'all';
  }

  get unfinished(): { text: string; style?: Style } {
    return { text: this.#block?.line ?? '', style: this.#block?.kind === 'reasoning' ? 'dim' : undefined };
  }

  /** For a turn that may already be under way. */
  reset(since = Date.now()): void {
    this.#endReply();
    [this.#since, this.#tools, this.#isInTool, this.#hasBegun, this.activity] = [since, [], false, true, 'Working'];
  }

  hear(message: GatewayEvent): void {
    if (message.event === 'delta') this.#stream(message.delta);
    else if (message.event === 'agent') this.#onAgent(message.data);
    else if (message.event === 'turn-end') this.#end(message.outcome);
    else if (message.event === 'turn-start') {
      const kind = /^(\w+)-/.exec(message.key)?.[1];
      this.reset();
      this.#hasBegun = false;
      this.#showPrompt(
        kind ? `(${kind}) ${kind === 'goal' ? message.prompt.replace(/^.*\n\n/, '') : message.prompt}` : message.prompt,
      );
    }
  }

  #showPrompt(text: string): void {
    if (!this.echoed.delete(text)) this.#print([...(this.#display.isCompact ? [] : ['']), ...promptRows(text)]);
  }

  #onAgent(event: AgentEvent): void {
    if (event.type === 'usage' && !event.isAside && !this.#isInTool)
      this.pace = { ms: Date.now() - this.#askedAt, tokens: event.usage.output_tokens };
    if (event.type === 'step') {
      [this.#hasBegun, this.#askedAt] = [true, Date.now()];
      if (!this.#isInTool) this.activity = 'Thinking';
    } else if (event.type === 'tool-start') [this.activity, this.#isInTool] = [doing(event), true];
    else if (event.type === 'tool-end') this.#onTool(event);
    else if (event.type === 'notice') this.#print([paint('dim', `· ${printableLine(event.text)}`)]);
    else if (event.type === 'retry') {
      this.#endReply();
      this.#print([
        paint('yellow', `! Retry ${event.attempt} in ${elapsed(event.delayMs)}. ${printableLine(event.reason)}`),
      ]);
    } else if (event.type === 'message' && event.message.role === 'assistant') this.#onReply(event.message);
    else if (event.type === 'message' && event.message.role === 'user' && !isNote(event.message.content)) {
      this.#endReply();
      if (this.#hasBegun) this.#showPrompt(event.message.content);
      this.#hasBegun = true;
    }
  }

  #onTool(event: ToolEnd): void {
    const isHidden = this.verbosity === 'off' || (this.verbosity === 'new' && this.#tools.at(-1)?.name === event.name);
    if (!isHidden || !event.ok) this.#print(toolRows(event, this.verbosity === 'verbose', this.#display));
    this.#tools.push({ ...event, output: '' });
    this.#isInTool = false;
  }

  /** The stream holds back what may be the start of a secret, so the whole message can have more. */
  #onReply({ content, reasoning = '' }: AssistantMessage): void {
    const { text: said, reasoning: thought } = this.#streamed;
    if (!said && reasoning.startsWith(thought))
      this.#stream({ kind: 'reasoning', text: reasoning.slice(thought.length) });
    if (!content.startsWith(said)) this.#endBlock();
    this.#stream({ kind: 'text', text: content.startsWith(said) ? content.slice(said.length) : content });
    this.#endReply();
  }

  #stream({ kind, text }: Delta): void {
    const { isClassic, showsReasoning } = this.#display;
    this.#streamed[kind] += text;
    if (kind === 'reasoning' && !showsReasoning) return;
    let block = this.#block?.kind === kind ? this.#block : undefined;
    const [first = '', ...more] = (block ? text : text.replace(/^\s*\n/, '')).split('\n');
    if (!block) {
      if (!text.trim()) return;
      this.#endBlock();
      if (isClassic) this.#print([kind === 'text' ? panelEdge('magenta', '☤ Hermes') : panelEdge('dim', 'Reasoning')]);
      else if (kind === 'text') this.#print([answerHeading()]);
      this.activity = kind === 'text' ? 'Answering' : 'Thinking';
      block = {
        kind,
        since: Date.now(),
        line: '',
        style:
          kind === 'text' ? prose() : (line) => paint('dim', printable(`${isClassic ? '' : '┊ '}${line}`.trimEnd())),
      };
      this.#block = block;
    }
    const lines = [block.line + first, ...more];
    block.line = lines.pop() ?? '';
    if (lines.length > 0) this.#print(lines.map(block.style));
  }

  #endBlock(): void {
    const block = this.#block;
    this.#block = undefined;
    if (block?.line.trim()) this.#print([block.style(block.line)]);
    if (block && this.#display.isClassic) this.#print([panelEdge(block.kind === 'text' ? 'magenta' : 'dim')]);
    else if (block?.kind === 'reasoning')
      this.#print([paint('dim', `∴ Thought for ${duration(Date.now() - block.since)}`)]);
  }

  #endReply(): void {
    this.#endBlock();
    this.#streamed = { text: '', reasoning: '' };
  }

  #end({ status, error, usage }: TurnOutcome): void {
    this.#endReply();
    if (error) this.#print(led('✗', 'red', excerpt(error, 10)));
    this.#print([
      summaryRow(
        this.#tools,
        Date.now() - this.#since,
        usage.cost_usd ?? null,
        status === 'interrupted' ? 'Interrupted' : undefined,
      ),
    ]);
  }
}
