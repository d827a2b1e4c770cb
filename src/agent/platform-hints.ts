/** How to write for the place where the answer is read. */
const CHAT = 'probably on a phone. Keep answers short, and use no tables. The user cannot open files on this machine.';

const HINTS: Record<string, string> = {
  telegram: `Your answers are read in Telegram, ${CHAT}`,
  slack: `Your answers are read in Slack, ${CHAT}`,
  discord: `Your answers are read in Discord, ${CHAT}`,
  webhook: `Your answers are read in a chat, ${CHAT}`,
  whatsapp: `Your answers are read in WhatsApp as plain text, ${CHAT}`,
  signal: `Your answers are read in Signal as plain text, ${CHAT}`,
  email: 'Your answers are sent as plain-text email. Use no Markdown.',
  cli: 'Your answers are read in a terminal. Use little Markdown besides code blocks.',
};

export const hintFor = (platform: string): string =>
  Object.hasOwn(HINTS, platform.toLowerCase())
    ? (HINTS[platform.toLowerCase()] as string)
    : `Your answers are read in ${platform}.`;
